// Loads the module that its argument names, and runs it.

#include <dlfcn.h>

#include <cstdio>

int main(int, char** argv) {
  void* module = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  if (module != nullptr) return reinterpret_cast<int (*)()>(dlsym(module, "run"))();
  std::puts(dlerror());
  return 1;
}
