#pragma once

#include "web/lab_requests.hpp"

namespace muster::web {

// /api/lab: a model's devices, and experiments on them. It works on the loop.
class LabApi {
 public:
  LabApi(infer::Lab& lab, Path model) : lab_(lab), model_(std::move(model)) {}

  void answer(const Request& request, const Respond& respond);

 private:
  struct Run {
    std::string json;
    std::vector<infer::Trace> traces;
  };

  Result<> route(const Request& request, const Respond& respond);
  HttpResponse describe_lab();
  HttpResponse list_runs() const;
  Result<> start_run(const Request& request, const Respond& respond);
  Result<uint64_t> find_run(const Request& request) const;

  infer::Lab& lab_;
  Path model_;
  std::map<uint64_t, Run> runs_;  // The latest few.
  uint64_t last_run_ = 0;
};

}  // namespace muster::web
