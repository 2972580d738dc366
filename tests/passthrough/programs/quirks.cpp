// A driver that is the CPU device's but for the QUIRK that the environment names.
#include <dlfcn.h>
#include <elf.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <mutex>
#include <set>
#include <string>

namespace {

bool has(const char* quirk) { return !std::strcmp(std::getenv("QUIRK"), quirk); }

// Only a function's first call needs the loader's lock.
void* find(const char* name) {
  static void* const driver = dlopen(DRIVER, RTLD_LAZY);
  static auto& found = *new std::map<std::string, void*>;
  static std::mutex lock;
  const std::lock_guard guard(lock);
  return found[name] ? found[name] : found[name] = dlsym(driver, name);
}

template <typename... Arguments>
int pass_on(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(find(name))(arguments...);
}

std::set<void*> probed_modules, probed_functions;

constexpr std::uintptr_t kDisguise = 1ull << 56;

void* disguised(void* handle) { return (void*)(std::uintptr_t(handle) | kDisguise); }
void* plain(void* handle) { return (void*)(std::uintptr_t(handle) & ~kDisguise); }

// The probes' context, which rewritten code gives its bodies by moves of numbers to R6 and R7.
std::uint64_t context_in(const char* cubin, std::size_t size) {
  const auto* words = reinterpret_cast<const std::uint32_t*>(cubin);
  for (std::size_t i = 0; i + 8 <= size / 4; i += 4)
    if (words[i] == 0x067802 && words[i + 4] == 0x077802)
      return std::uint64_t(words[i + 5]) << 32 | words[i + 1];
  return 0;
}

}  // namespace

extern "C" {

int cuDriverGetVersion(int* version) {
  *version = has("old") ? 11040 : 13000;
  return has("stub") ? 34 : 0;
}

int cuInit(unsigned flags) { return has("no device") ? 100 : pass_on("cuInit", flags); }

// It takes a cubin, by running the PTX in the file INSTEAD, and keeps the last as loaded.cubin.
// In that PTX, @CONTEXT stands for the address of the probes' context.
int cuModuleLoadData(void** module, const char* image) {
  if (std::memcmp(image, "\177ELF", 4)) return pass_on("cuModuleLoadData", module, image);
  static int cubins;
  if (has("one cubin") && cubins++) return 200;
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
  std::ofstream("loaded.cubin").write(image, header.e_phoff + header.e_phnum * header.e_phentsize);
  std::ifstream file(std::getenv("INSTEAD"));
  std::string text{std::istreambuf_iterator<char>(file), {}};
  if (const auto at = text.find("@CONTEXT"); at != text.npos)
    text.replace(at, 8, std::to_string(context_in(image, header.e_shoff)));
  return pass_on("cuModuleLoadData", module, text.c_str());
}

int cuModuleLoadDataEx(void** module, const char* text, unsigned count, int* keys, void** values) {
  auto refuse = [&](const char* log) {
    for (unsigned i = 0; i < count; ++i)
      if (keys[i] == 5) std::strcpy(static_cast<char*>(values[i]), log);
    return 218;
  };
  if (has("late compiler")) dlopen("libm.so.6", RTLD_LAZY);  // as NVIDIA's opens its own
  if (has("loads wait")) pass_on("cuCtxSynchronize");
  if (has("no compiler")) return refuse("ptxas fatal   : Register allocation failed\n");
  if (has("old PTX") && !std::strstr(text, ".version 8.0\n"))
    return refuse(
        "ptxas input, line 1; fatal   : Unsupported .version 9.0; current version is '8.0'");
  const int status = pass_on("cuModuleLoadDataEx", module, text, count, keys, values);
  probed_modules.insert(*module);
  return status;
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  const int status = pass_on("cuModuleGetFunction", function, module, name);
  if (probed_modules.count(module)) probed_functions.insert(*function);
  return status;
}

int cuModuleGetGlobal_v2(void* address, void* size, void* module, const char* name) {
  if (has("hidden") && (std::strstr(name, "tickets") || name[0] == '$')) return 500;
  if (has("hidden strings") && name[0] == '$') return 500;
  return pass_on("cuModuleGetGlobal_v2", address, size, module, name);
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void* function, int, size_t) {
  *blocks = has("crowded") && probed_functions.count(function) ? 0 : 1;
  return 0;
}

int cuGraphKernelNodeGetAttribute(void*, int attribute, int* value) {
  *value = has("updatable") && attribute == 13;
  return 0;
}

// A node has no CUkernel, but the function that it stands for, in a module of its own.
int cuGraphKernelNodeGetParams_v2(void* node, void** parameters) {
  const int status = pass_on("cuGraphKernelNodeGetParams_v2", node, parameters);
  if (has("resolved")) parameters[0] = disguised(parameters[0]), parameters[7] = nullptr;
  return status;
}

int cuKernelGetFunction(void** function, void* kernel) {
  const int status = pass_on("cuKernelGetFunction", function, kernel);
  if (has("resolved")) *function = disguised(*function);
  return status;
}

int cuFuncGetName(const char** name, void* function) {
  if (has("handle reused")) return *name = "another", 0;
  return pass_on("cuFuncGetName", name, plain(function));
}

int cuFuncGetAttribute(int* value, int attribute, void* function) {
  return pass_on("cuFuncGetAttribute", value, attribute, plain(function));
}

int cuFuncGetModule(void** module, void* function) {
  if (function == plain(function)) return pass_on("cuFuncGetModule", module, function);
  *module = &probed_modules;
  return 0;
}

int cuMemAlloc_v2(void* address, size_t size) {
  return has("full") && size > 4096 ? 2 : pass_on("cuMemAlloc_v2", address, size);
}

int cuLaunchKernel(void* function, int x, int y, int z, int width, int height, int depth,
                   int shared, void* stream, void* arguments, void* extra) {
  if (has("no resources") && probed_functions.count(function)) return 701;
  return pass_on("cuLaunchKernel", function, x, y, z, width, height, depth, shared, stream,
                 arguments, extra);
}
}
