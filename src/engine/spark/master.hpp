#pragma once

#include "base/socket.hpp"
#include "engine/spark/request.hpp"

// Spark waits without end for executors that no worker can hold, so the client asks a standalone master first.
namespace muster::spark {

// Those masters in `spark://HOST:PORT,...` that answer. It fails if none does.
Result<std::vector<Address>> reach_masters(std::string_view url);

// The size of each live worker, from the web page of whichever master leads.
Result<std::vector<Resources>> read_workers(const std::vector<Address>& masters, uint16_t web_port);

// Nothing unless the page is that of a leading master on this port.
std::optional<std::vector<Resources>> decode_workers(std::string_view page, uint16_t master_port);

// Whether they could hold an executor for each slot, once they are free.
Result<> check_fit(const Demand& demand, const std::vector<Resources>& workers);

}  // namespace muster::spark
