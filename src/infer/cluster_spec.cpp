#include "infer/cluster_spec.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "infer/tensorflow.pb.h"

namespace muster::infer {

Result<std::pair<std::string, std::string>> define_server(std::string_view tf_config) try {
  const auto config = boost::json::parse(tf_config);
  tf::Server server;
  server.set_job(config.at("task").at("type").as_string().c_str());
  server.set_index(config.at("task").at("index").as_int64());
  server.set_protocol("grpc");
  server.mutable_config()->mutable_gpus()->set_allow_growth(true);
  // Threads that spin between messages take the cores from other servers on the host.
  server.mutable_config()->mutable_experimental()->set_disable_thread_spinning(true);
  for (const auto& role : config.at("cluster").as_object()) {
    tf::Cluster::Job& job = *server.mutable_cluster()->add_jobs();
    job.set_name(role.key_c_str());
    for (const auto& address : role.value().as_array()) {
      tf::Cluster::Task& task = *job.add_tasks();
      task.set_index(job.tasks_size() - 1);
      task.set_address(address.as_string().c_str());
    }
  }
  return std::pair<std::string, std::string>(
      config.at("cluster").at(server.job()).at(server.index()).as_string().c_str(), server.SerializeAsString());
} catch (const std::exception& fault) {
  return fail(fmt("cannot read TF_CONFIG: {}", fault.what()));
}

std::string cluster_spec(const Gang& gang, std::span<const std::string> addresses) {
  boost::json::object roles;
  for (size_t task = 0; task < addresses.size(); ++task) {
    boost::json::value& list = roles[gang.tasks[task].role];
    (list.is_null() ? list.emplace_array() : list.as_array()).emplace_back(addresses[task]);
  }
  return boost::json::serialize(roles);
}

Mail mail_for(uint32_t task, const model::Request& request) {
  Mail mail;
  mail.set_task(task);
  model::encode(request, *mail.mutable_body());
  return mail;
}

std::optional<model::Reply> reply_in(const Mail& mail) {
  model::Reply reply;
  std::string_view body = mail.body();
  return mail.kind() == Mail::BODY && model::decode(body, reply) ? std::optional(std::move(reply)) : std::nullopt;
}

void RollCall::hear(const Mail& mail) {
  if (!addresses_.at(mail.task()).empty()) return;
  if (mail.kind() == Mail::OPENED) send_(mail_for(mail.task(), {model::Subject::address}));
  if (const auto reply = reply_in(mail)) addresses_[mail.task()] = reply->address;
}

}  // namespace muster::infer
