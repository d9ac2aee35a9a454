#pragma once

#include "web/exchange.hpp"
#include "web/job_watch.hpp"

// The answers that come from a job's log. The watch must have a story.
namespace muster::web {

HttpResponse describe_job(JobWatch& watch);
Result<HttpResponse> read_log(const Request& request, JobWatch& watch);
Result<HttpResponse> read_usage(const Request& request, JobWatch& watch);

}  // namespace muster::web
