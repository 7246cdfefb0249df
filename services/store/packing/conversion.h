// What the schema's steps and the queries need beyond SQLite's own functions.
#pragma once

#include <SQLiteCpp/Database.h>

namespace assay::store {

// Gives a new connection these:
// * `compressed(bytes)` and `decompressed(frame)`.
// * `digest_of(bytes)`, their SHA-256, and `from_hex(text)`. Both give blobs.
// * `details_of(entry_point, candidate_entry_point, task)`, which turns those columns of versions 3
//   to 5 into a pair's details.
void DefineFunctions(SQLite::Database& database);

// For the step to version 7: fills `labels`, and `verdicts` and `packs` from `old_verdicts`.
void FillFromMessages(SQLite::Database& database);

// For schema version 8, from the packs.
void FillOutlines(SQLite::Database& database);

}  // namespace assay::store
