// A module of its own. By the time it is linked, the supplement's definitions are private, so
// these calls reach libclc's.

#include "overloads.h"

#define ORIGINAL(R, f, parameters, arguments)                                                      \
  BUILTIN R __libclc_##f parameters { return f arguments; }
#include "originals.h"
