#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace oprof {

inline constexpr int kDevNull = -1;

struct Spawn {
  struct Redirection {
    int child_fd = 0;
    int our_fd = kDevNull;
  };

  std::vector<std::string> words;
  std::string program;  // Looked up in $PATH if it has no slash. By default, the first word.
  std::vector<Redirection> redirections;  // Made in this order.
  int close_from = 0;                     // If not 0, the child gets no descriptor from this on.
  bool own_session = false;               // Out of reach of Ctrl-C and Ctrl-Z.
  std::optional<std::vector<std::string>> environment;  // By default, ours.
};

// As exec takes them. They point into `strings`.
std::vector<char*> c_strings(const std::vector<std::string>& strings);
// Gives the child's pid, or -1 with errno set.
pid_t spawn(const Spawn& how);
// Its status as waitpid() gives it; -1 if it is no child of ours.
int wait_for_child(pid_t child);

}  // namespace oprof
