#include "libop/fleet/http.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <array>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/session/key_value_file.h"

namespace oprof {
namespace {

constexpr std::size_t kLargestAnswer = std::size_t{1} << 30;

// Loaded on demand, since its thirty libraries would add 11 ms to the 4 of opreport's start.
void* curl_function(const char* name) {
  static void* const library = ::dlopen("libcurl.so.4", RTLD_LAZY);
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr) throw Error("a fleet needs libcurl", "install libcurl4");
  return function;
}
#define LIBCURL(name) (reinterpret_cast<decltype(&(curl_##name))>(curl_function("curl_" #name)))

template <typename Value>
void set_option(CURL* handle, CURLoption option, Value value) {
  LIBCURL(easy_setopt)(handle, option, value);
}

// A URL is never quoted before this has passed it, as it may hold a password.
std::string checked_url(const std::string& typed) {
  std::string url(trim(typed));
  if (url.find_first_of("@?#") != std::string::npos) {
    throw Error("the fleet's URL may hold no user, password or parameter",
                "use --credentials=FILE and --database=NAME");
  }
  const std::string scheme = to_lower(url.substr(0, url.find("://")));
  if ((scheme != "http" && scheme != "https") || url.size() <= scheme.size() + 3) {
    throw Error("the fleet's URL does not start with https:// or http://",
                "give ClickHouse's HTTP interface, as in https://clickhouse.example:8443");
  }
  return url;
}

void use_credentials(CURL* handle, const std::string& path) {
  const std::string text = read_file(path);
  const auto refuse = [&] {
    return Error(path + " does not hold credentials",
                 "write two lines, USER=NAME and PASSWORD='SECRET'");
  };
  std::vector<KeyValue> lines;
  try {
    lines = parse_key_values(text, path);
  } catch (const Error&) {
    throw refuse();  // That error quotes the line.
  }
  if (lines.empty()) throw refuse();
  set_option(handle, CURLOPT_USERNAME, "default");
  for (const KeyValue& line : lines) {
    if (line.key != "USER" && line.key != "PASSWORD") throw refuse();
    set_option(handle, line.key == "USER" ? CURLOPT_USERNAME : CURLOPT_PASSWORD,
               line.value.c_str());
  }
}

std::size_t receive_answer(char* bytes, std::size_t, std::size_t size, void* body) {
  auto& text = *static_cast<std::string*>(body);
  if (text.size() + size > kLargestAnswer) return 0;
  text.append(bytes, size);
  return size;
}

[[noreturn]] void explain_failure(CURLcode code, const std::string& url, const char* detail) {
  const std::string cause = fmt::format("no answer from {}: {}", url,
                                        *detail != '\0' ? detail : LIBCURL(easy_strerror)(code));
  switch (code) {
    case CURLE_WRITE_ERROR:
      throw Error("the fleet's answer is larger than " + format_size(kLargestAnswer),
                  "choose fewer hosts or a shorter time");
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      throw Error(cause,
                  "use the name in the server's certificate, and give its authority's certificate "
                  "with --ca-file=FILE");
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
      throw Error(cause, "give ClickHouse's HTTP interface, as in https://clickhouse.example:8443");
    default:
      throw FleetUnavailable(cause, "check the URL, and that ClickHouse is running");
  }
}

}  // namespace

HttpClient::HttpClient(const FleetAccess& access, Nanoseconds patience)
    : url_(checked_url(access.url)), handle_(LIBCURL(easy_init)(), LIBCURL(easy_cleanup)) {
  CURL* handle = handle_.get();
  if (handle == nullptr) throw std::bad_alloc();
  set_option(handle, CURLOPT_NOSIGNAL, 1L);
  set_option(handle, CURLOPT_CONNECTTIMEOUT, 10L);
  set_option(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  set_option(handle, CURLOPT_LOW_SPEED_TIME, static_cast<long>(patience / kSecond));
  set_option(handle, CURLOPT_WRITEFUNCTION, receive_answer);
  if (!access.ca_file.empty()) {
    if (!open_regular_file(access.ca_file)) throw os_error("cannot read " + access.ca_file);
    set_option(handle, CURLOPT_CAINFO, access.ca_file.c_str());
  }
  if (!access.credentials_file.empty()) use_credentials(handle, access.credentials_file);
}

HttpClient::~HttpClient() = default;

HttpAnswer HttpClient::post(const HttpRequest& request) {
  CURL* handle = handle_.get();
  std::string url = url_;
  for (const auto& [name, value] : request.parameters) {
    const std::unique_ptr<char, void (*)(void*)> escaped(
        LIBCURL(easy_escape)(handle, value.data(), static_cast<int>(value.size())), LIBCURL(free));
    url += fmt::format("{}{}={}", url.size() == url_.size() ? '?' : '&', name, escaped.get());
  }
  set_option(handle, CURLOPT_URL, url.c_str());
  set_option(handle, CURLOPT_FRESH_CONNECT, request.may_repeat ? 0L : 1L);
  // ClickHouse 18.16 may leave a form's last bytes unread, and take them for the next request.
  set_option(handle, CURLOPT_FORBID_REUSE, request.files.empty() ? 0L : 1L);

  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      LIBCURL(slist_append)(nullptr, "Expect:"), LIBCURL(slist_free_all));
  if (!request.gzipped.empty()) LIBCURL(slist_append)(headers.get(), "Content-Encoding: gzip");
  set_option(handle, CURLOPT_HTTPHEADER, headers.get());
  const std::unique_ptr<curl_mime, void (*)(curl_mime*)> form(LIBCURL(mime_init)(handle),
                                                              LIBCURL(mime_free));
  for (const auto& [name, bytes] : request.files) {
    curl_mimepart* part = LIBCURL(mime_addpart)(form.get());
    LIBCURL(mime_name)(part, name.c_str());
    LIBCURL(mime_filename)(part, name.c_str());
    LIBCURL(mime_data)(part, bytes.data(), bytes.size());
  }
  if (request.files.empty()) {
    set_option(handle, CURLOPT_POSTFIELDSIZE_LARGE,
               static_cast<curl_off_t>(request.gzipped.size()));
    set_option(handle, CURLOPT_POSTFIELDS, request.gzipped.c_str());
  } else {
    set_option(handle, CURLOPT_MIMEPOST, form.get());
  }

  HttpAnswer answer;
  std::array<char, CURL_ERROR_SIZE> detail{};
  set_option(handle, CURLOPT_WRITEDATA, &answer.body);
  set_option(handle, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = LIBCURL(easy_perform)(handle);
  set_option(handle, CURLOPT_ERRORBUFFER, nullptr);
  set_option(handle, CURLOPT_MIMEPOST, nullptr);
  if (code != CURLE_OK) explain_failure(code, url_, detail.data());
  LIBCURL(easy_getinfo)(handle, CURLINFO_RESPONSE_CODE, &answer.status);
  return answer;
}

}  // namespace oprof
