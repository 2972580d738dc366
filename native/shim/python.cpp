// What the hooks in host/python cannot do from within the interpreter.
#include "channel.h"
#include "redirect.h"
#include "runtime.h"

extern "C" int warplens_ask(warplens::Word* result, const char* request,
                            const warplens::Word* words, const char* text) {
  return warplens::call(request, nullptr, {warplens::Word(result), words[0], words[1], words[2]},
                        text);
}

extern "C" void warplens_report(const char* role, const char* text) {
  warplens::report(role, text);
}

// For a stripped runtime that is reached through a table of pointers, of which `original` is one.
extern "C" void* warplens_stand_in(const char* name, const void* original) {
  warplens::take_as_redirected(original);
  return warplens::stand_in(name);
}
