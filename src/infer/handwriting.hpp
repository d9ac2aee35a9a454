#pragma once

#include "infer/graph_builder.hpp"

// The steps that turn a photograph of writing into what MNIST's pictures look like.
namespace muster::infer {

// Divides by the brightness of the paper at each place, so that all paper is `white` however it was lit.
std::string add_level(GraphBuilder& graph, const std::string& images, float white);

// Cuts out a square around what is bright, and scales it to `side`.
std::string add_center(GraphBuilder& graph, const std::string& images, int32_t side);

}  // namespace muster::infer
