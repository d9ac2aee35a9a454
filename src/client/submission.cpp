#include "client/submission.hpp"

#include "base/crypto.hpp"
#include "client/records.hpp"
#include "staging/trim.hpp"

namespace muster {
namespace {

Record record_of(const Draft& draft) {
  Record record;
  *record.mutable_job() = draft.job;
  for (Variable& variable : *record.mutable_job()->mutable_variables()) variable.clear_value();
  for (const LeftOut& item : draft.code.left_out) {
    if (item.routine || draft.job.layout() != Job::SHIPPED) continue;
    Record::LeftOut& kept = *record.add_left_out();
    kept.set_path(item.path);
    kept.set_reason(item.reason);
  }
  return record;
}

}  // namespace

Submission::Submission(Loop& loop, Draft draft, Handlers handlers, Timings& timings)
    : loop_(loop),
      draft_(std::move(draft)),
      handlers_(std::move(handlers)),
      timings_(timings),
      staging_(draft_.launcher->reach_staging(draft_.job)),
      uploading_(draft_.job.layout() != Job::IN_PLACE) {}

Result<> Submission::start() {
  if (uploading_) uploader_ = std::jthread([this](const std::stop_token& stop) { upload(stop); });
  auto record = timings_.measure("submit", [this] { return submit(); });
  if (!record) std::ignore = remove_record(draft_.job.id());
  follower_ = TRY(Follower::open(loop_, TRY(record), handlers_.job, std::move(draft_.launcher)));
  return {};
}

Result<Record> Submission::submit() {
  Ticket ticket;
  ticket.set_key(random_bytes(job_key_size));
  *ticket.mutable_job() = draft_.job;
  ticket.set_attention(draft_.attention);
  TRY(save_key(draft_.job.id(), ticket.key()));
  Record record = record_of(draft_);
  record.set_handle(TRY(draft_.launcher->submit(draft_.job, ticket.SerializeAsString(), *staging_)));
  if (const auto saved = save_record(record); !saved) {
    // Nobody could find the job again.
    std::ignore = draft_.launcher->cancel(draft_.job, record.handle());
    return Failure(saved.error());
  }
  return record;
}

void Submission::upload(const std::stop_token& stop) {
  const ShippingNews news{
      .advanced =
          [this](const Shipment& shipment, Upload::Progress progress) {
            loop_.post([this, shipment, progress] {
              follower_->pass_on(shipment);
              handlers_.uploaded(progress);
            });
          },
      .noted = [this](std::string text) { loop_.post([this, text = std::move(text)] { handlers_.noted(text); }); }};
  if (auto shipped = ship(draft_, *staging_, news, timings_, stop); !shipped) {
    loop_.post([this, error = std::move(shipped.error())] { follower_->abandon(error); });
    return;
  }
  loop_.post([this] { uploading_ = false; });
  if (const auto trimmed = trim_staging(*staging_, unix_time() - staging_retention); !trimmed) {
    news.noted(fmt("staging was not trimmed: {}", trimmed.error().message));
  }
}

void Submission::stop(bool at_once, bool satisfied) {
  follower_->stop(at_once, satisfied);
  uploader_.request_stop();
}

}  // namespace muster
