#pragma once

#include <string>
#include <string_view>

#include "base/units.hpp"
#include "hadoop/rpc.pb.h"

// Hadoop's token storage: the file that a container finds, and the same bytes in a launch context.
namespace muster::hadoop {

constexpr auto token_file_variable = "HADOOP_TOKEN_FILE_LOCATION";
constexpr auto hdfs_token_kind = "HDFS_DELEGATION_TOKEN";

// Always in the older of the two formats, which every release reads.
std::string encode_credentials(const Credentials& credentials);

Result<Credentials> decode_credentials(std::string_view data);

// A token as WebHDFS writes it, in URLs and in JSON.
std::string token_as_text(const Token& token);
Result<Token> token_from_text(std::string text);

// In Unix time. No renewal takes a delegation token past its end.
struct TokenLife {
  Duration start;
  Duration end;
};

Result<TokenLife> life_of(const Token& delegation_token);

}  // namespace muster::hadoop
