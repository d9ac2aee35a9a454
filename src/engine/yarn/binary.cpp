#include "engine/yarn/binary.hpp"

#include <fcntl.h>

#include "base/crypto.hpp"

namespace muster::yarn {
namespace {

constexpr auto running_program = "/proc/self/exe";

// Piece by piece, as holding it all in memory takes longer than hashing it.
Result<std::string> hash_of_program() {
  const Fd program = TRY(open_file(running_program, O_RDONLY));
  std::string piece(256 * kibibyte, '\0');
  std::string digests;
  for (uint64_t offset = 0;; offset += piece.size()) {
    const size_t count = TRY(read_at(program.get(), piece, offset, running_program));
    if (count == 0) return to_hex(bytes_of(sha256(digests)));
    digests += bytes_of(sha256(std::string_view(piece).substr(0, count)));
  }
}

Result<> read_status(hadoop::WebHdfs& hdfs, LocalResource& binary) {
  const Store::Entry file = TRY(hdfs.status(binary.url().path()));
  binary.set_size(static_cast<int64_t>(file.size));
  binary.set_modified_ms(file.modified.count());
  return {};
}

}  // namespace

Result<LocalResource> find_binary(hadoop::WebHdfs& hdfs, const hadoop::HdfsFolder& root) {
  LocalResource binary;
  auto& url = *binary.mutable_url();
  url.set_scheme("hdfs");
  url.set_host(root.host);
  url.set_port(root.port == 0 ? -1 : root.port);
  url.set_path(fmt("{}/bin/{}", root.path, TRY(hash_of_program())));
  binary.set_type(LocalResource::PLAIN_FILE);
  binary.set_visibility(LocalResource::PRIVATE);
  const auto found = read_status(hdfs, binary);
  TRY(is_absent(found) ? hdfs.check_writable(root.path) : Result<>(found));
  return binary;
}

Result<> stage_binary(hadoop::WebHdfs& hdfs, const std::string& root, LocalResource& binary) {
  if (binary.has_modified_ms()) return {};
  TRY(hdfs.make_folder(root));
  TRY(hdfs.publish(binary.url().path(), TRY(read_file(running_program)), hadoop::WebHdfs::Existing::keep));
  return read_status(hdfs, binary);
}

}  // namespace muster::yarn
