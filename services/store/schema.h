// The tables, and how an older file is brought up to them.
#pragma once

#include <SQLiteCpp/Database.h>

namespace assay::store {

// 0 for an empty file. Throws InputError if the file is another program's or a later release's.
size_t SchemaVersionOf(SQLite::Database& database);
size_t NewestSchemaVersion();

// Creates the tables in an empty file, or migrates them in one transaction. Changes nothing if
// it throws.
void Migrate(SQLite::Database& database, size_t to_version = NewestSchemaVersion());

}  // namespace assay::store
