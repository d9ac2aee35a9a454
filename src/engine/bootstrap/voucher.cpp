#include "engine/bootstrap/voucher.hpp"

namespace muster::bootstrap {

Result<Voucher> Voucher::parse(std::string_view text) {
  const size_t at = text.find('@');
  if (text.find('.') != token_size || at == std::string_view::npos || at < token_size) {
    return fail(fmt("{} holds no voucher", voucher_variable));
  }
  return Voucher{std::string(text.substr(0, token_size)), std::string(text.substr(token_size + 1, at - token_size - 1)),
                 TRY(Address::parse(text.substr(at + 1)))};
}

std::string Voucher::text() const { return fmt("{}.{}@{}", token, fingerprint, server.text()); }

}  // namespace muster::bootstrap
