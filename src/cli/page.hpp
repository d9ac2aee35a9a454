#pragma once

#include "cli/arguments.hpp"
#include "web/page.hpp"

// What `web` and `serve` share.
namespace muster {

constexpr Option page_port_option{"page-port", Option::Kind::value, "PORT",
                                  "The page's port, on loopback (default: any free one)"};
constexpr Option camera_option{"camera", Option::Kind::list, "DEVICE=SOURCE",
                               "A device's camera: /dev/videoN, or a command that prints a picture"};

std::vector<Option> web_options();

Result<std::unique_ptr<web::Page>> open_page(Loop& loop, const Settings& flags);

}  // namespace muster
