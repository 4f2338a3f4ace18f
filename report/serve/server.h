// opserve's routes, and who may use them.
#pragma once

#include <string>
#include <vector>

#include "report/serve/listener.h"
#include "report/serve/queries.h"

struct MHD_Connection;
struct MHD_Daemon;

namespace oprof::serve {

struct Site {
  Listener listener;
  std::vector<std::string> more_hosts;  // That a Host header may name.
  std::string breakdown;                // The --group-by that the page opens with, if any.
};

// Serves on threads of its own, for as long as it lives.
class Server {
 public:
  Server(Site site, Queries& queries);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // With the token.
  [[nodiscard]] std::string address() const;

 private:
  Answer route(MHD_Connection* connection, std::string_view method, std::string_view path);
  [[nodiscard]] bool has_token(MHD_Connection* connection) const;

  Site site_;
  Queries& queries_;
  std::string token_;
  std::string cookie_;  // Its name. A browser does not keep two ports' cookies apart.
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace oprof::serve
