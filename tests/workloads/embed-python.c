// A program that is not called python, and loads the interpreter as a library.
//   embed-python LIBRARY ARGUMENT...
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char** words) {
  void* library = count > 1 ? dlopen(words[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
  int (*run)(int, char**) = library ? dlsym(library, "Py_BytesMain") : NULL;
  if (!run) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  return run(count - 1, words + 1);
}
