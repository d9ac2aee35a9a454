#include "cli/commands.hpp"

int main(int count, char** words) {
  return muster::run_command_line(std::vector<std::string>(words + 1, words + count));
}
