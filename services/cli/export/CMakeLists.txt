# Its sources belong to the library cli, and its tests to cli_test.
