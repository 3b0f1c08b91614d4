metagate_folder(testing PUBLIC metagate::gate GTest::gtest PRIVATE metagate::driver)
