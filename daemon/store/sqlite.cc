#include "daemon/store/sqlite.h"

#include <sqlite3.h>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {

uint64_t Database::Row::number(int column) const {
  return sqlite3_column_int64(statement_, column);
}

ByteView Database::Row::blob(int column) const {
  const auto* data = static_cast<const uint8_t*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Result<std::unique_ptr<Database>> Database::open(const std::string& path, const char* vfs) {
  constexpr int kBusyMilliseconds = 5000;
  std::unique_ptr<Database> database(new Database(path));
  // A relative path must not be taken for a URI.
  const std::string plain = path.starts_with('/') ? path : "./" + path;
  if (sqlite3_open_v2(plain.c_str(), &database->connection_,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                      vfs) != SQLITE_OK) {
    return database->failure();
  }
  sqlite3_busy_timeout(database->connection_, kBusyMilliseconds);
  return database;
}

Result<std::unique_ptr<Database>> Database::open_to_read(const std::string& path, const char* vfs,
                                                         bool has_log) {
  std::unique_ptr<Database> database(new Database(path));
  std::string uri = "file:";
  for (const char c : path) uri += fmt::format("%{:02X}", static_cast<uint8_t>(c));
  if (!has_log) uri += "?immutable=1";
  if (sqlite3_open_v2(uri.c_str(), &database->connection_,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
                      vfs == nullptr ? "unix-none" : vfs) != SQLITE_OK) {
    return database->failure();
  }
  sqlite3_db_config(database->connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  // This keeps the log's index in memory.
  HARTLEY_TRY(database->script("PRAGMA locking_mode = EXCLUSIVE; PRAGMA query_only = ON"));
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

Status Database::failure() const {
  switch (sqlite3_errcode(connection_)) {
    // The statements are fixed, so one that is refused has met a damaged schema or header.
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
    case SQLITE_READONLY:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_TOOBIG:
      return error(Code::kDamaged, "{}: {}", path_, printable(sqlite3_errmsg(connection_)));
    default:
      return error(Code::kIo, "{}: {}", path_, sqlite3_errmsg(connection_));
  }
}

Status Database::script(const char* sql) {
  return sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr) == SQLITE_OK ? Status()
                                                                                : failure();
}

Status Database::run(const char* sql, std::initializer_list<Value> values,
                     const std::function<Status(const Row&)>& each) {
  return run_until(sql, values, [&](const Row& row) -> Result<bool> {
    if (each) HARTLEY_TRY(each(row));
    return false;
  });
}

Status Database::run_until(const char* sql, std::initializer_list<Value> values,
                           const std::function<Result<bool>(const Row&)>& is_last) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr && sqlite3_prepare_v3(connection_, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                                 &statement, nullptr) != SQLITE_OK) {
    return failure();
  }
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> reset(statement, sqlite3_reset);
  int index = 0;
  for (const Value& value : values) {
    const ByteView* blob = std::get_if<ByteView>(&value);
    const int bound =
        blob != nullptr
            ? sqlite3_bind_blob64(statement, ++index, blob->data(), blob->size(), SQLITE_STATIC)
            : sqlite3_bind_int64(statement, ++index,
                                 static_cast<int64_t>(std::get<uint64_t>(value)));
    if (bound != SQLITE_OK) return failure();
  }
  while (true) {
    const int step = sqlite3_step(statement);
    if (step != SQLITE_ROW) return step == SQLITE_DONE ? Status() : failure();
    HARTLEY_ASSIGN(const bool done, is_last(Row(statement)));
    if (done) return {};
  }
}

Result<uint64_t> Database::number(const char* sql) {
  uint64_t value = 0;
  HARTLEY_TRY(run(sql, {}, [&](const Row& row) {
    value = row.number(0);
    return Status();
  }));
  return value;
}

uint64_t Database::changes() const { return sqlite3_changes(connection_); }

}  // namespace hartley
