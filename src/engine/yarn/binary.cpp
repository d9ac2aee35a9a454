#include "engine/yarn/binary.hpp"

#include "base/own_binary.hpp"

namespace muster::yarn {
namespace {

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
  url.set_path(fmt("{}/bin/{}", root.path, TRY(own_binary_hash())));
  binary.set_type(LocalResource::PLAIN_FILE);
  binary.set_visibility(LocalResource::PRIVATE);
  const auto found = read_status(hdfs, binary);
  TRY(is_absent(found) ? hdfs.check_writable(root.path) : Result<>(found));
  return binary;
}

Result<> stage_binary(hadoop::WebHdfs& hdfs, const std::string& root, LocalResource& binary) {
  if (binary.has_modified_ms()) return {};
  TRY(hdfs.make_folder(root));
  const std::string program = TRY(read_file(own_binary));
  TRY(hdfs.publish(binary.url().path(), hadoop::Body::of(program), hadoop::WebHdfs::Existing::keep));
  return read_status(hdfs, binary);
}

}  // namespace muster::yarn
