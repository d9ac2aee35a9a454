#pragma once

#include <optional>
#include <vector>

#include "base/environment.hpp"

// What installers record about an environment and its packages. A missing or damaged record says nothing.
namespace muster {

bool is_venv(const Path& prefix);
bool is_conda_prefix(const Path& prefix);

// The project's folder, if this .dist-info folder is of an editable install.
std::optional<Path> editable_project(const Path& dist_info);

// The package's files outside the site folder, such as its console scripts.
std::vector<Path> files_outside_site(const Path& dist_info);

// The variables that conda sets on activation: the packages', then the user's.
Variables conda_variables(const Path& prefix);

}  // namespace muster
