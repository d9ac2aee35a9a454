#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "hadoop/rpc.pb.h"

// Hadoop's token storage: the file that a container finds, and the same bytes in a launch context.
namespace muster::hadoop {

// Always in the older of the two formats, which every release reads.
std::string encode_credentials(const Credentials& credentials);

Result<Credentials> decode_credentials(std::string_view data);

}  // namespace muster::hadoop
