#include "bundle/working_folder.hpp"

#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include <fstream>
#include <set>

#include "base/process.hpp"
#include "base/text.hpp"
#include "bundle/ignore/glob.hpp"
#include "bundle/ignore/size_limit.hpp"
#include "support/support.hpp"

namespace muster::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Names = std::set<std::string>;

// Files by path, and links as "path -> target".
Names files_of(const Listing& listing) {
  Names names;
  for (const Item& item : listing.items) {
    if (item.kind == Item::Kind::file) names.insert(item.path);
    if (item.kind == Item::Kind::link) names.insert(item.path + " -> " + item.target);
  }
  return names;
}

Names shipped(const Path& folder, const std::vector<std::string>& required = {}) {
  return files_of(must(snapshot_working_folder(folder, required, {})).listing);
}

std::vector<std::string> reasons(const Path& folder, const std::vector<Path>& skipped = {}) {
  std::vector<std::string> lines;
  for (const auto& [path, reason, routine] : must(snapshot_working_folder(folder, {}, skipped)).left_out) {
    lines.push_back(path + ": " + reason + (routine ? " (routine)" : ""));
  }
  return lines;
}

void touch(const TemporaryFolder& folder, const Names& names) {
  for (const auto& name : names) folder.write(name, "x");
}

std::string git(const Path& folder, std::vector<std::string> arguments, std::string_view input = {}) {
  const Fd file = must(memory_file(input));
  arguments.insert(arguments.begin(), "git");
  const Variables variables = {{"PATH", variable("PATH").value_or("")}, {"GIT_CONFIG_NOSYSTEM", "1"}};
  const auto run =
      must(capture({.arguments = arguments, .variables = variables, .folder = folder, .input = file.get()}));
  if (run.status.code > 1) throw std::runtime_error(run.errors);
  return run.output;
}

std::string pick(const std::vector<std::string>& choices) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::elementOf(choices));
}
int pick_count(int least, int most) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1)); }

// It never makes `a**`, which git took for a whole-segment `**` until 2.52, against its own manual.
std::string any_ignore_file() {
  std::string text = pick({"", "", "\xEF\xBB\xBF"});
  for (int lines = pick_count(0, 4); lines > 0; --lines) {
    text += pick({"", "", "", "!", "!", "/", "!/", "#", " "});
    for (int segments = pick_count(1, 2) + (pick_count(0, 5) / 5); segments > 0; --segments) {
      text += pick({"a",    "b",    "ab",   "a.c",         "*",        "*",     "**",    "***",   "?",      "??",
                    "a*",   "*b",   "*.c",  "**b",         "a*c",      "[ab]",  "[!a]",  "[^a]*", "[a-c]b", "[b-a]",
                    "[]a]", "[a-]", "[a",   "[[:alpha:]]", "[[:no:]]", "[[:a]", "[\\]]", "[a/]",  "\\#",    "\\!",
                    "\\*",  "\\a",  "a\\ ", "a\\",         "A",        "é",     "*[!b]"});
      if (segments > 1) text += "/";
    }
    text += pick({"", "", "", "/", " ", "/  ", "\t"}) + pick({"\n", "\n", "\r\n", "\n\n"});
  }
  return text + pick({"", "", "b", "*.c\r"});
}

RC_GTEST_PROP(WorkingFolderProperty, LeavesOutWhatGitIgnores, ()) {
  const TemporaryFolder root;
  touch(root, {".git/objects/x", ".git/refs/x"});
  root.write(".git/HEAD", "ref: refs/heads/main\n");
  for (const auto* file : {".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"}) {
    root.write(file, any_ignore_file());
    RC_LOG() << file << ": " << rc::toString(must(read_file(root / file))) << "\n";
  }
  Names files = {".gitignore", "a/.gitignore", "a/b/.gitignore"};
  for (const std::string folder : {"", "a/", "a/b/", "a/b/a/", "b/", "b/a/"}) {
    for (const auto* name : {"ab", "a.c", "a ", "#", "!", "*", "]", "-", "é"}) {
      root.write(folder + name, "");
      files.insert(folder + name);
    }
  }
  const std::string ignored = git(root.path(), {"check-ignore", "--stdin", "-z"}, join(files, {"\0", 1}) + '\0');
  for (const auto name : std::views::split(ignored, '\0')) files.erase(std::string(name.begin(), name.end()));
  RC_ASSERT(shipped(root.path()) == files);

  if (!git(root.path(), {"check-ignore", "a"}).empty()) return;
  Names below;
  for (const auto& file : files) {
    if (file.starts_with("a/")) below.insert(file.substr(2));
  }
  RC_ASSERT(shipped(root / "a") == below);
}

TEST(Glob, ManyStarsDoNotBacktrack) {
  std::string pattern;
  for (int i = 0; i < 60; ++i) pattern += "*a";
  EXPECT_FALSE(Glob::parse(pattern + "*b*")->matches(std::string(250, 'a')));
  EXPECT_TRUE(Glob::parse(pattern)->matches(std::string(250, 'a')));
}

TEST(WorkingFolder, RulesFromAboveNeedARepositoryThatHoldsTheFolder) {
  const TemporaryFolder root;
  touch(root, {"code/a.py", "code/b.log"});
  root.write(".gitignore", "*.log\n");
  EXPECT_EQ(shipped(root / "code"), (Names{"a.py", "b.log"}));
  touch(root, {".git/HEAD"});
  EXPECT_EQ(shipped(root / "code"), Names{"a.py"});
  root.write(".gitignore", "*\n");
  EXPECT_EQ(shipped(root / "code"), (Names{"a.py", "b.log"}));
}

TEST(WorkingFolder, ANestedRepositoryHasItsOwnRules) {
  const TemporaryFolder root;
  touch(root, {"inner/a.log", "inner/b.tmp", "c.log"});
  root.write(".gitignore", "*.log\n");
  root.write("inner/.git", "gitdir: ../.git/worktrees/inner\n");
  root.write(".git/worktrees/inner/commondir", "../..\n");
  root.write(".git/info/exclude", "*.tmp\n");
  EXPECT_EQ(shipped(root.path()), (Names{".gitignore", "inner/a.log"}));
}

TEST(WorkingFolder, MusterignoreOutranksGit) {
  const TemporaryFolder root;
  touch(root, {"data/a.csv", "data/big/b.csv", "logs/keep/1", "logs/2", "notes.md", "c.csv"});
  root.write(".gitignore", "data/\n*.csv\nlogs/\n!notes.md\n.*\n");
  root.write(".musterignore", "\xEF\xBB\xBF!data/\r\n\r\nbig\r\n*.md\r\n!logs/keep/1\r\n");
  EXPECT_EQ(shipped(root.path()), (Names{".musterignore", "data/a.csv", "logs/keep/1"}));
  EXPECT_THAT(reasons(root.path()), AllOf(Contains("c.csv: in .gitignore"), Contains("notes.md: in .musterignore")));
}

TEST(WorkingFolder, SecretsStayUnlessNamed) {
  const TemporaryFolder root;
  const std::string body(1600, 'A');
  touch(root, {".env", ".env.local", "prod.env", ".netrc", "a/id_ed25519", ".aws/config", "credentials.json"});
  root.write("deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\n" + body);
  root.write("project-1234.json", R"({"private_key": "-----BEGIN PRIVATE KEY-----\n)" + body + "\"}");
  Names kept = {".env.example", "credentials.py", "id_rsa.pub", "env.py"};
  touch(root, kept);
  root.write("ca.pem", "-----BEGIN CERTIFICATE-----\n" + body);
  kept.insert("ca.pem");
  EXPECT_EQ(shipped(root.path()), kept);
  EXPECT_THAT(reasons(root.path()), Contains("deploy: looks like a secret"));

  root.write(".musterignore", "!*.json\n!a/\n!.env\n");
  kept.insert({".musterignore", ".env"});
  EXPECT_EQ(shipped(root.path()), kept);
}

TEST(WorkingFolder, RoutineThingsAreMarked) {
  const TemporaryFolder root;
  touch(root, {".git/HEAD", ".env/pyvenv.cfg", "a/__pycache__/x.pyc", "c/conda-meta/x", "muster-runs/1/x", "out/x"});
  EXPECT_THAT(reasons(root.path(), {root / "out/"}),
              ElementsAre(".env: a Python environment (routine)", ".git: version control (routine)",
                          "a/__pycache__: a cache (routine)", "c: a Python environment (routine)",
                          "muster-runs: earlier results (routine)", "out: the job's own output (routine)"));
}

TEST(WorkingFolder, OnlyLinksWithinTheFolderAreKept) {
  const TemporaryFolder root;
  touch(root, {"code/a/x", "data/y"});
  fs::create_symlink("a/x", root / "code/near");
  fs::create_symlink(root / "code/a", root / "code/absolute");
  fs::create_symlink("../../code/a/x", root / "code/a/around");
  fs::create_symlink("later", root / "code/dangling");
  fs::create_symlink("../data", root / "code/data");
  EXPECT_EQ(shipped(root / "code"),
            (Names{"a/x", "near -> a/x", "absolute -> a", "a/around -> x", "dangling -> later"}));
  EXPECT_THAT(reasons(root / "code"), ElementsAre("data: a link to ../data"));
}

TEST(WorkingFolder, RequiredFilesAreKeptWhateverTheRules) {
  const TemporaryFolder root;
  touch(root, {"code/tmp/run.py", "code/tmp/other.py", "code/old/b.py", "code/gen/c.py", "code/gen/.env", "far.py"});
  root.write("code/.musterignore", "tmp\nold\ngen\n");
  fs::create_symlink(root / "far.py", root / "code/far.py");
  fs::create_symlink("old", root / "code/alias");
  EXPECT_EQ(shipped(root / "code", {"./tmp/run.py", "far.py", "alias/b.py", "gen/"}),
            (Names{".musterignore", "tmp/run.py", "far.py", "alias -> old", "old/b.py", "gen/c.py"}));
  EXPECT_TRUE(is_absent(snapshot_working_folder(root / "code", {"missing.py"}, {})));
}

TEST(WorkingFolder, TooManyBytesAreRefusedWithTheLargestItems) {
  const TemporaryFolder root;
  fs::resize_file(root.write("data/sparse", ""), 3 * gibibyte);
  touch(root, {"train.py"});
  EXPECT_THAT(complaint(snapshot_working_folder(root.path(), {}, {})),
              AllOf(HasSubstr("largest items are data (3"), HasSubstr(".musterignore"), HasSubstr("--mount")));
  root.write(".musterignore", "data\n");
  EXPECT_THAT(shipped(root.path()), Contains("train.py"));
}

TEST(SizeLimit, TooManyFilesStopTheWalk) {
  SizeLimit limit("/home");
  limit.count({.source = "/home/notes", .stat = {.size = mebibyte}});
  for (uint64_t i = 1; i < SizeLimit::max_files; ++i) limit.count({.source = "/home/photos/x"});
  EXPECT_TRUE(limit.check());
  limit.count({.source = "/home/photos/x"});
  EXPECT_TRUE(limit.should_stop());
  EXPECT_THAT(complaint(limit.check()), HasSubstr("100000 files; the largest items so far are photos"));
}

TEST(AddInput, FollowsLinksButNotLoops) {
  const TemporaryFolder root;
  touch(root, {"in/.env", "other/x"});
  fs::create_symlink("../other", root / "in/other");
  fs::create_symlink("../in", root / "other/back");
  fs::create_symlink("nowhere", root / "in/dangling");
  fs::create_symlink("other/x", root / "file");
  Listing listing;
  must(add_input(listing, root / "in", "d"));
  must(add_input(listing, root / "file", "e/f"));
  EXPECT_EQ(files_of(listing), (Names{"d/.env", "d/other/x", "e/f"}));
  EXPECT_TRUE(is_absent(add_input(listing, root / "missing", "g")));
}

TEST(ListChanges, FindsWhatTasksWrote) {
  const TemporaryFolder root;
  touch(root, {"work/same", "work/sly", "work/deleted", "work/old/same", "data/x"});
  root.write("work/.gitignore", "*.pt\n");
  root.write("work/.musterignore", "*.tmp\n");
  fs::create_symlink(root / "data", root / "work/mounted");
  Listing before;
  must(add_tree(before, root / "work", ""));
  EXPECT_THAT(must(list_changes(root / "work", before)).items, IsEmpty());

  const FileStat sly = must(describe_item(root / "work/sly", "")).stat;
  const auto modified = fs::last_write_time(root / "work/sly");
  while (must(describe_item(root / "work/sly", "")).stat == sly) {
    std::ofstream(root / "work/sly") << "y";
    fs::last_write_time(root / "work/sly", modified);
  }
  touch(root, {"work/old/model.pt", "work/a.tmp", "work/__pycache__/a.pyc", "work/.env", "data/new"});
  fs::remove(root / "work/deleted");
  fs::create_directory(root / "work/empty");
  fs::create_symlink(root / "work/old/model.pt", root / "work/latest");

  const Listing changes = must(list_changes(root / "work", before));
  EXPECT_EQ(files_of(changes), (Names{"sly", "old/model.pt", ".env", "latest -> old/model.pt"}));
  EXPECT_TRUE(std::ranges::contains(changes.items, "empty", &Item::path));
}

}  // namespace
}  // namespace muster::testing
