#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

#include "base/files.hpp"

namespace muster::testing {

// The value of a result that must be good. It throws, so that it also works inside a property.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

// An error's message and hint, to match against.
template <class T>
std::string complaint(const Result<T>& result) {
  return result ? "no error" : result.error().message + " | " + result.error().hint;
}

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(temporary_name(std::filesystem::temp_directory_path() / "test")) {
    must(make_folders(path_));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { EXPECT_TRUE(remove_tree(path_)); }

  const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

  Path write(const Path& name, std::string_view contents, mode_t mode = 0644) const {
    must(publish_file(path_ / name, contents, mode));
    return path_ / name;
  }

 private:
  Path path_;
};

}  // namespace muster::testing
