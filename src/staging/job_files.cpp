#include "staging/job_files.hpp"

#include "base/stored_format.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

constexpr StoredFormat shipment_format{"shipment", 1};
constexpr StoredFormat status_format{"status", 1};
constexpr StoredFormat log_format{"log", 1};
constexpr StoredFormat pin_format{"pin", 1};

template <class Message>
Result<Message> load(Store& store, const std::string& name, const StoredFormat& format) {
  return format.decode<Message>(TRY(store.get_all(name)), fmt("{}/{}", store.location(), name));
}

}  // namespace

std::string JobFiles::name(std::string_view file) const { return fmt("{}/{}/{}", area::jobs, id_, file); }

Result<> JobFiles::put_shipment(const Shipment& shipment) const {
  return store_->put(name("shipment"), shipment_format.encode(shipment));
}

Result<Shipment> JobFiles::shipment() const { return load<Shipment>(*store_, name("shipment"), shipment_format); }

Result<> JobFiles::put_status(const Status& status) const {
  return store_->put(name("status"), status_format.encode(status));
}

Result<Status> JobFiles::status() const { return load<Status>(*store_, name("status"), status_format); }

Result<> JobFiles::put_interruption(const Status& status) const {
  return store_->put(name("interruption"), status_format.encode(status));
}

Result<Status> JobFiles::interruption() const { return load<Status>(*store_, name("interruption"), status_format); }

Result<> JobFiles::put_log(const LogStretch& stretch) const {
  return store_->put(name(fmt("log/{:016}", stretch.offset())), log_format.encode(stretch));
}

Result<> JobFiles::read_log(uint64_t offset, const std::function<void(const LogStretch&)>& take) const {
  std::vector<std::string> wanted;
  for (const auto& entry : TRY(store_->list(name("log")))) {
    const auto start = parse_number<uint64_t>(entry.name);
    if (!start) continue;
    if (*start <= offset) wanted.clear();
    wanted.push_back(name("log/" + entry.name));
  }
  for (const auto& file : wanted) {
    auto stretch = TRY(load<LogStretch>(*store_, file, log_format));
    // The stretch before this one grew after it was read; the next call takes it from there.
    if (stretch.offset() > offset) break;
    stretch.mutable_frames()->erase(0, offset - stretch.offset());
    stretch.set_offset(offset);
    offset += stretch.frames().size();
    take(stretch);
  }
  return {};
}

Result<> JobFiles::put_pin(const Pin& pin) const {
  return store_->put(fmt("{}/{}", area::uses, id_), pin_format.encode(pin));
}

Result<Pin> JobFiles::pin() const { return load<Pin>(*store_, fmt("{}/{}", area::uses, id_), pin_format); }

Result<> JobFiles::mark_fetched() const { return store_->put(fmt("{}/{}", area::fetched, id_), ""); }

Result<> JobFiles::remove() const {
  // The pin is left to age, so that the next job still finds the environment.
  TRY(store_->remove(fmt("{}/{}", area::jobs, id_)));
  return store_->remove(fmt("{}/{}", area::fetched, id_));
}

}  // namespace muster
