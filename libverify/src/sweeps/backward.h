// Turns any rule into one on gradients.
#pragma once

#include "trial/trial.h"

namespace assay::verify {

// Whether the contract asks for a backward, or leaves that open and the candidate has one.
bool OwesGradients(Trial& trial);

// Autograd hands a backward whatever layout the next operation's gradient has.
using CotangentLayout = at::Tensor (*)(const at::Tensor&);

// The rule, on the gradients of the inputs and of the parameters that both sides hold.
Rule OnGradients(Rule rule, CotangentLayout layout = nullptr);

}  // namespace assay::verify
