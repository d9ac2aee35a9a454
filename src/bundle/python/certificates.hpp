#pragma once

#include "base/environment.hpp"
#include "bundle/python/mirror.hpp"
#include "bundle/python/python.pb.h"

// OpenSSL has the path of its trusted certificates compiled in, and that path means nothing on another distribution.
namespace muster {

// Adds the certificates that Python trusts here, which may include a site's own authority.
Result<> add_certificates(Mirror& mirror, const Path& base_prefix, PythonLaunch& launch);

// On the node. A variable that already names a file there is left alone.
void activate_certificates(const PythonLaunch& launch, const Path& tree, Variables& variables);

}  // namespace muster
