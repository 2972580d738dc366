// The whole supplement, as one module.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

// A definition hides the overloads that clang declares by itself, but not those of this header.
#include <opencl-c.h>

#include "overloads.h"

#include "atomics.cl"
#include "integer.cl"
#include "native.cl"
#include "work_items.cl"
