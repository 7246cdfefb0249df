find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)

# It is tested through the queue, in coordinator/queue/.
room_sources(sources tests .)
add_library(store STATIC ${sources})
target_link_libraries(store PUBLIC verdict SQLiteCpp SQLite::SQLite3)
