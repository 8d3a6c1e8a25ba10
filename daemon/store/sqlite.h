// SQLite, with errors as values and statements that reset themselves.
#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "hartley/types.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hartley {

// One connection. Not thread-safe.
class Database {
 public:
  // Numbers keep their 64 bits, but SQLite orders them as signed.
  using Value = std::variant<uint64_t, ByteView>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    uint64_t number(int column) const;
    ByteView blob(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // `vfs` is null for the default.
  static Result<std::unique_ptr<Database>> open(const std::string& path, const char* vfs);
  // It changes and creates no file, so it works on a disk that is full or read-only. Nothing else
  // may use the database meanwhile.
  static Result<std::unique_ptr<Database>> open_to_read(const std::string& path, const char* vfs,
                                                        bool has_log);
  ~Database();
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  const std::string& path() const { return path_; }
  // Any number of statements with no parameters.
  Status script(const char* sql);
  // `sql` must be a literal: the prepared statement is kept under its address.
  Status run(const char* sql, std::initializer_list<Value> values = {},
             const std::function<Status(const Row&)>& each = {});
  // The same, but it stops at the row for which `is_last` holds.
  Status run_until(const char* sql, std::initializer_list<Value> values,
                   const std::function<Result<bool>(const Row&)>& is_last);
  // The first column of the last row, or 0.
  Result<uint64_t> number(const char* sql);
  // The rows that the last statement changed.
  uint64_t changes() const;

 private:
  explicit Database(std::string path) : path_(std::move(path)) {}
  Status failure() const;

  const std::string path_;
  sqlite3* connection_ = nullptr;
  std::map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace hartley
