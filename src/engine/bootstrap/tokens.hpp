#pragma once

#include <map>
#include <string>

#include "base/crypto.hpp"
#include "base/units.hpp"
#include "engine/bootstrap/voucher.hpp"

namespace muster::bootstrap {

// The secrets that wait for their tokens. It does no I/O.
class Tokens {
 public:
  struct Answer {
    Verdict verdict;
    std::string secret;
  };

  void add(std::string_view token, std::string secret, Duration expiry);
  Answer redeem(std::string_view token, Duration now);

  // A token that was spent stays known as such.
  void revoke(std::string_view token);

 private:
  struct Entry {
    std::string secret;
    Duration expiry;
    bool spent = false;
  };

  std::map<Digest, Entry> entries_;  // By hash, so that the time of a look-up says nothing of the tokens.
};

}  // namespace muster::bootstrap
