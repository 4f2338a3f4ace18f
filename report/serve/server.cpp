#include "report/serve/server.h"

#include <fmt/format.h>
#include <microhttpd.h>
#include <sys/stat.h>

#include <exception>
#include <optional>

#include "embedded_page.inc"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "report/opreport/request_protocol.h"

namespace oprof::serve {
namespace {

constexpr unsigned kMostConnections = 256;
constexpr unsigned kIdleSeconds = 30;
constexpr std::size_t kTokenBytes = 24;

constexpr std::pair<const char*, const char*> kCommonHeaders[] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"}};

std::optional<std::string_view> value_of(MHD_Connection* connection, MHD_ValueKind kind,
                                         std::string_view name) {
  const char* value = nullptr;
  std::size_t size = 0;
  if (MHD_lookup_connection_value_n(connection, kind, name.data(), name.size(), &value, &size) !=
      MHD_YES) {
    return std::nullopt;
  }
  return std::string_view(value, size);
}

// In a time that does not tell how much of it is right.
bool is_secret(std::string_view given, std::string_view secret) {
  if (given.size() != secret.size()) return false;
  unsigned difference = 0;
  for (std::size_t at = 0; at < secret.size(); ++at) {
    difference |= static_cast<unsigned char>(given[at] ^ secret[at]);
  }
  return difference == 0;
}

// A proxy in front may speak TLS.
bool is_own_origin(std::string_view origin, std::string_view host) {
  return equals_ignoring_case(origin, fmt::format("http://{}", host)) ||
         equals_ignoring_case(origin, fmt::format("https://{}", host));
}

Answer query(MHD_Connection* connection, Queries& queries, const char* kind) {
  using Parameters = std::vector<std::pair<std::string, std::string>>;
  Parameters parameters;
  MHD_get_connection_values_n(
      connection, MHD_GET_ARGUMENT_KIND,
      [](void* all, MHD_ValueKind, const char* name, std::size_t name_size, const char* value,
         std::size_t size) {
        static_cast<Parameters*>(all)->emplace_back(std::string_view(name, name_size),
                                                    std::string_view(value, size));
        return MHD_YES;
      },
      &parameters);

  std::vector<std::string> words;
  for (const auto& [name, value] : parameters) {
    if (name == "token" || (name.empty() && value.empty())) continue;
    if (name != "q") {
      return refusal(400, fmt::format("there is no parameter \"{}\"", name),
                     "give opreport's words as q, as in ?q=-l+since:1h");
    }
    if (value.find('\0') != std::string::npos) return refusal(400, "q holds a NUL byte", "");
    words.push_back(value);
  }
  const int client =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  return queries.answer(kind, join(words, " "), client);
}

MHD_Result send_answer(MHD_Connection* connection, Answer answer) {
  MHD_Response* response = nullptr;
  if (struct stat file{}; !answer.file) {
    response = MHD_create_response_from_buffer(answer.text.size(), answer.text.data(),
                                               MHD_RESPMEM_MUST_COPY);
  } else if (::fstat(answer.file.get(), &file) == 0) {
    response = MHD_create_response_from_fd64(file.st_size, answer.file.get());
    if (response != nullptr) static_cast<void>(answer.file.release());
  }
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, "Content-Type", answer.type.c_str());
  for (const auto& [name, value] : kCommonHeaders) MHD_add_response_header(response, name, value);
  for (const auto& [name, value] : answer.headers) {
    MHD_add_response_header(response, name.c_str(), value.c_str());
  }
  const MHD_Result result = MHD_queue_response(connection, answer.status, response);
  MHD_destroy_response(response);
  return result;
}

}  // namespace

Server::Server(Site site, Queries& queries)
    : site_(std::move(site)),
      queries_(queries),
      token_(random_hex(kTokenBytes)),
      cookie_(fmt::format("opserve_{}", site_.listener.port)) {
  // It answers as soon as it has the headers, so it reads no request's body.
  const MHD_AccessHandlerCallback handle = [](void* server, MHD_Connection* connection,
                                              const char* path, const char* method, const char*,
                                              const char*, std::size_t*, void**) {
    try {
      return send_answer(connection, static_cast<Server*>(server)->route(connection, method, path));
    } catch (const std::exception& error) {
      return send_answer(connection, refusal(500, error.what(), ""));
    }
  };
  daemon_ = MHD_start_daemon(
      MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, nullptr,
      nullptr, handle, this, MHD_OPTION_LISTEN_SOCKET, site_.listener.socket.release(),
      MHD_OPTION_CONNECTION_LIMIT, kMostConnections, MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,
      MHD_OPTION_END);
  if (daemon_ == nullptr) throw os_error("cannot start to serve");
}

// This closes the connections, which ends their queries.
Server::~Server() { MHD_stop_daemon(daemon_); }

std::string Server::address() const {
  return fmt::format("http://{}:{}/?token={}", site_.listener.host, site_.listener.port, token_);
}

bool Server::has_token(MHD_Connection* connection) const {
  const std::vector<std::string_view> authorization =
      split_words(value_of(connection, MHD_HEADER_KIND, "Authorization").value_or(""));
  return (authorization.size() == 2 && equals_ignoring_case(authorization[0], "Bearer") &&
          is_secret(authorization[1], token_)) ||
         is_secret(value_of(connection, MHD_GET_ARGUMENT_KIND, "token").value_or(""), token_) ||
         is_secret(value_of(connection, MHD_COOKIE_KIND, cookie_).value_or(""), token_);
}

Answer Server::route(MHD_Connection* connection, std::string_view method, std::string_view path) {
  const std::string_view host = value_of(connection, MHD_HEADER_KIND, "Host").value_or("");
  if (!is_own_host(host, site_.listener, site_.more_hosts)) {
    return refusal(403, "the Host header does not name this server",
                   "use the address that opserve printed, or start it with --allow-host=NAME");
  }
  const std::optional<std::string_view> origin = value_of(connection, MHD_HEADER_KIND, "Origin");
  if (origin && !is_own_origin(*origin, host)) {
    return refusal(403, "the Origin header names another site", "ask from opserve's own page");
  }
  if (path != "/health" && !has_token(connection)) {
    Answer stranger = refusal(401, "the token is missing or wrong",
                              "open the address that opserve printed, or send its token as "
                              "\"Authorization: Bearer TOKEN\"");
    stranger.headers = {{"WWW-Authenticate", "Bearer"}};
    return stranger;
  }
  if (method != "GET" && method != "HEAD") {
    Answer wrong = refusal(405, "opserve changes nothing", "use GET");
    wrong.headers = {{"Allow", "GET, HEAD"}};
    return wrong;
  }

  if (path == "/health") return {.text = "{\"status\":\"ok\"}\n"};
  if (path == "/api/v1/report") return query(connection, queries_, kReportRequest);
  if (path == "/page") {
    Answer data = query(connection, queries_, kPageRequest);
    if (data.status == 200) data.type = "text/plain";
    return data;
  }
  if (path != "/") return refusal(404, "there is no such route", "use / or /api/v1/report");
  return {.type = "text/html; charset=utf-8",
          .text = kPageBeforeProfile + site_.breakdown + kPageAfterProfile,
          .headers = {{"Set-Cookie",
                       fmt::format("{}={}; Path=/; HttpOnly; SameSite=Lax", cookie_, token_)}}};
}

}  // namespace oprof::serve
