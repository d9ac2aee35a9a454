#pragma once

#include <memory>
#include <string>

struct ssl_ctx_st;

namespace muster {

constexpr size_t job_key_size = 32;

// TLS 1.3 in which each side proves that it holds the job's key. There are no certificates, and sessions have forward
// secrecy. One context serves both for dialling and for accepting.
class Tls {
 public:
  explicit Tls(const std::string& key);

  ssl_ctx_st* context() const { return context_.get(); }

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace muster
