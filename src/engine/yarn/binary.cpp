#include "engine/yarn/binary.hpp"

#include "base/crypto.hpp"

namespace muster::yarn {
namespace {

constexpr auto running_program = "/proc/self/exe";

Result<> read_time(hadoop::WebHdfs& hdfs, LocalResource& binary) {
  binary.set_modified_ms(TRY(hdfs.status(binary.url().path())).modified.count());
  return {};
}

}  // namespace

Result<LocalResource> find_binary(hadoop::WebHdfs& hdfs, const hadoop::HdfsFolder& root) {
  const std::string program = TRY(read_file(running_program));
  LocalResource binary;
  auto& url = *binary.mutable_url();
  url.set_scheme("hdfs");
  url.set_host(root.host);
  url.set_port(root.port == 0 ? -1 : root.port);
  url.set_path(fmt("{}/bin/{}", root.path, to_hex(bytes_of(sha256(program)))));
  binary.set_size(static_cast<int64_t>(program.size()));
  binary.set_type(LocalResource::PLAIN_FILE);
  binary.set_visibility(LocalResource::PRIVATE);
  const auto found = read_time(hdfs, binary);
  TRY(is_absent(found) ? hdfs.check_writable(root.path) : Result<>(found));
  return binary;
}

Result<> stage_binary(hadoop::WebHdfs& hdfs, const std::string& root, LocalResource& binary) {
  if (binary.has_modified_ms()) return {};
  TRY(hdfs.make_folder(root));
  TRY(hdfs.publish(binary.url().path(), TRY(read_file(running_program)), hadoop::WebHdfs::Existing::keep));
  return read_time(hdfs, binary);
}

}  // namespace muster::yarn
