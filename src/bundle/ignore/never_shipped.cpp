#include "bundle/ignore/never_shipped.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <initializer_list>

#include "base/text.hpp"

namespace muster {
namespace {

bool matches_any(const std::string& name, std::initializer_list<const char*> patterns) {
  return std::ranges::any_of(patterns, [&](const char* pattern) { return ::fnmatch(pattern, name.c_str(), 0) == 0; });
}

bool has_secret_name(const std::string& name) {
  if (matches_any(name, {"*.example*", "*.sample*", "*.template*", "*.dist", "*.py"})) return false;
  return matches_any(name, {"*.env",
                            ".env[._-]*",
                            ".envrc",
                            "[._]netrc",
                            ".pypirc",
                            ".npmrc",
                            ".pgpass",
                            ".s3cfg",
                            ".boto",
                            ".git-credentials",
                            ".vault-token",
                            "credentials",
                            "*credentials.json",
                            "client_secret*.json",
                            "kaggle.json",
                            "*secrets.toml",
                            "secrets.json",
                            "secrets.y*ml",
                            "id_[rd]sa",
                            "id_ecdsa",
                            "id_ed25519",
                            "*.p12",
                            "*.pfx",
                            "*.ppk",
                            "*.jks",
                            "*.keytab",
                            "krb5cc_*"});
}

bool holds_private_key(const Item& file, const std::string& name) {
  // A cloud service account's file is about 2.3 kB. The narrow range spares reading a data set's many JSON files.
  const bool could_be_account = name.ends_with(".json") && file.stat.size > 1500 && file.stat.size < 4500;
  const bool could_be_key = file.stat.size > 100 && file.stat.size < 16'000 &&
                            (!name.contains('.') || matches_any(name, {"*.pem", "*.key", "*.p8", "*.asc", "*.priv"}));
  if (!could_be_account && !could_be_key) return false;
  const std::string text = read_file(file.source).value_or("");
  return text.contains("-----BEGIN ") && (text.contains("PRIVATE KEY-----") || text.contains("PRIVATE KEY BLOCK-----"));
}

}  // namespace

std::string_view name_of(const Item& item) { return std::string_view(item.source).substr(item.source.rfind('/') + 1); }

std::optional<std::string_view> routine_reason(const Item& item) {
  const std::string_view name = name_of(item);
  if (name == ".git" || name == ".hg" || name == ".svn") return "version control";
  if (item.kind == Item::Kind::file) return std::nullopt;
  if (name == "muster-runs") return "earlier results";
  for (const auto* cache : {"__pycache__", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"}) {
    if (name == cache) return "a cache";
  }
  if (is_file(item.source + "/pyvenv.cfg") || is_folder(item.source + "/conda-meta")) return "a Python environment";
  return std::nullopt;
}

bool looks_like_a_secret(const Item& item) {
  const std::string name = to_lower(name_of(item));
  if (item.kind == Item::Kind::folder) {
    return matches_any(name, {".ssh", ".gnupg", ".aws", ".azure", ".kube", ".secrets"});
  }
  return has_secret_name(name) || (item.kind == Item::Kind::file && holds_private_key(item, name));
}

}  // namespace muster
