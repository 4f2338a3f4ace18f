#include "libop/store/database.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <new>

namespace oprof {

UnreadableSegment damaged_segment(const std::string& path, std::string_view detail) {
  return UnreadableSegment(
      Error(fmt::format("{} is damaged: {}", path, detail), "restore that file, or move it away"));
}

UnreadableSegment newer_segment(const std::string& path, std::string_view detail) {
  return UnreadableSegment(Error(fmt::format("{} was written by a newer oprof: {}", path, detail),
                                 "upgrade oprof, or use another --session-dir"));
}

Database::Database(std::string path, Access access)
    : path_(std::move(path)), access_(access), handle_(nullptr, sqlite3_close) {
  sqlite3* handle = nullptr;
  const int mode = access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  const int code = sqlite3_open_v2(path_.c_str(), &handle, mode | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  check(code);
  sqlite3_busy_timeout(handle, 5000);
  // A segment may come from anyone's archive, and is data only.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  // A reader who cannot write the directory cannot create the log's files.
  int persist = 1;
  sqlite3_file_control(handle, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  execute("PRAGMA cache_size = 16");  // Pages are read or written once.
}

void Database::execute(const std::string& sql) const {
  check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::int64_t Database::integer(const std::string& sql) const {
  Statement query(*this, sql);
  std::int64_t value = 0;
  if (query.step()) query.read(value);
  return value;
}

void Database::roll_back() const noexcept {
  sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Database::check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  if (code == SQLITE_NOMEM) throw std::bad_alloc();  // No fault of the file.
  const std::string action = (access_ == Access::kRead ? "cannot read " : "cannot write ") + path_;
  const std::string detail = sqlite3_errmsg(handle_.get());
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) {
    throw damaged_segment(path_, detail);
  }
  int errnum = code == SQLITE_FULL ? ENOSPC : 0;
  if (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) errnum = sqlite3_system_errno(handle_.get());
  const Error error = errnum != 0 ? os_error(action, errnum) : Error(action + ": " + detail);
  // A lack of descriptors is no fault of this file's.
  if (access_ == Access::kRead && errnum != EMFILE && errnum != ENFILE) {
    throw UnreadableSegment(error);
  }
  throw Error(error);
}

Statement::Statement(const Database& database, const std::string& sql)
    : database_(database), statement_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* statement = nullptr;
  database.check(sqlite3_prepare_v2(database.handle_.get(), sql.c_str(), -1, &statement, nullptr));
  statement_.reset(statement);
}

bool Statement::step() {
  const int code = sqlite3_step(statement_.get());
  database_.check(code);
  return code == SQLITE_ROW;
}

void Statement::restart() { sqlite3_reset(statement_.get()); }

void Statement::bind_integer(int position, std::int64_t value) {
  database_.check(sqlite3_bind_int64(statement_.get(), position, value));
}

void Statement::bind(int position, const std::string& text) {
  database_.check(sqlite3_bind_text64(statement_.get(), position, text.c_str(), text.size(),
                                      SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(int position, Bytes blob) {
  database_.check(
      sqlite3_bind_blob64(statement_.get(), position, blob.data(), blob.size(), SQLITE_TRANSIENT));
}

int Statement::column_count() const { return sqlite3_column_count(statement_.get()); }

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

void Statement::get(int column, double& value) const {
  value = sqlite3_column_double(statement_.get(), column);
}

void Statement::get(int column, std::string& text) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  text = std::string_view(data, sqlite3_column_bytes(statement_.get(), column));
}

}  // namespace oprof
