#pragma once

namespace muster::grappler {

// MusterSwapOut and MusterSwapIn, which move a tensor to a place in a file and back.
void define_swap_kernels();

}  // namespace muster::grappler
