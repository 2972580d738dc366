// Keeps the hooks in host/python on the path of each interpreter that the program starts.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <string>

namespace {

// Scripts often set PYTHONPATH afresh for the interpreter that they start.
__attribute__((constructor)) void restore_python_path() {
  const char *hooks = getenv("WARPLENS_PYTHON_HOOKS"), *path = getenv("PYTHONPATH");
  if (!hooks || (path && !strncmp(path, hooks, strlen(hooks)))) return;
  if (!dlsym(RTLD_DEFAULT, "_PyRuntime")) return void(dlerror());
  setenv("PYTHONPATH", path && *path ? (hooks + (':' + std::string(path))).c_str() : hooks, true);
}

}  // namespace
