metagate_folder(testing PUBLIC metagate::check GTest::gtest PRIVATE metagate::report)
