// The whole supplement, as one module.

#pragma OPENCL FP_CONTRACT OFF

// A definition hides the overloads that clang declares by itself, but not those of this header.
#include <opencl-c.h>

#include "overloads.h"

#define ORIGINAL(R, f, parameters, arguments) BUILTIN R __libclc_##f parameters;
#include "originals.h"

#include "atomics.cl"
#include "conversions.cl"
#include "copies.cl"
#include "gamma.cl"
#include "halves.cl"
#include "integer.cl"
#include "math.cl"
#include "native.cl"
#include "work_items.cl"

#define real float
#define REAL(name) FLT_##name
#define bits int
#include "reals.cl"

#define real double
#define REAL(name) DBL_##name
#define bits long
#include "reals.cl"
