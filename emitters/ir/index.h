// The index algebra, under the emitters' names.
#pragma once

#include "hlofuse/fusion/facts/index_algebra.h"

namespace hlofuse::emit {

using algebra::Atom;
using algebra::AtomId;
using algebra::Condition;
using algebra::ConstantIndex;
using algebra::Index;
using algebra::IndexAlgebra;
using algebra::Indices;
using algebra::Interval;
using algebra::SumId;

}  // namespace hlofuse::emit
