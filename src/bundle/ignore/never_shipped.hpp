#pragma once

#include <optional>
#include <string_view>

#include "bundle/listing.hpp"

namespace muster {

// The last part of the item's path on this disk.
std::string_view name_of(const Item& item);

// What a project holds besides its code and that nobody would miss on a node, in a few words.
std::optional<std::string_view> routine_reason(const Item& item);

// By its name, or for a small file that could be a key, by its contents.
bool looks_like_a_secret(const Item& item);

}  // namespace muster
