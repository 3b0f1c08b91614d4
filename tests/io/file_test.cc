#include "metagate/io/file.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "metagate/core/limits.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/scratch_dir.h"
#include "metagate/io/spool.h"

namespace metagate {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using std::string_literals::operator""s;

class Files : public ::testing::Test {
 protected:
  std::string Path(absl::string_view name) const { return absl::StrCat(dir_->path(), "/", name); }

  std::string Put(absl::string_view name, const std::string& bytes) const {
    std::ofstream(Path(name), std::ios::binary) << bytes;
    return Path(name);
  }

  std::string Bytes(absl::string_view name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(Path(name), std::ios::binary).rdbuf();
    return bytes.str();
  }

  std::string Gzip(const std::string& bytes) const {
    EXPECT_TRUE(WriteAtomically(Path("packed.gz"), bytes).ok());
    return Bytes("packed.gz");
  }

  std::vector<std::string> Listing() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(dir_->path())) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  std::string Message(const absl::Status& status) const {
    return absl::StrReplaceAll(status.message(), {{Path(""), ""}});
  }

  // Each line and a "|", or the error.
  std::string Lines(const std::string& bytes) const {
    std::string lines;
    int64_t count = 0;
    const absl::Status status =
        ForEachLine(Put("f", bytes), [&](absl::string_view line, int64_t n) {
          EXPECT_EQ(n, ++count);
          absl::StrAppend(&lines, line, "|");
          return absl::OkStatus();
        });
    EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status));
    return status.ok() ? lines : Message(status);
  }

  const std::unique_ptr<ScratchDir> dir_ = *ScratchDir::Make();
};

template <typename Char>
std::string Wide(std::basic_string_view<Char> text, bool big_endian) {
  std::string bytes;
  for (const Char unit : text) {
    for (size_t i = 0; i < sizeof(Char); ++i) {
      bytes += static_cast<char>(unit >> 8 * (big_endian ? sizeof(Char) - 1 - i : i));
    }
  }
  return bytes;
}

TEST_F(Files, EveryFormOfATextGivesTheSameLines) {
  std::vector<std::string> forms = {"a é€😀\n\nb\n", "a é€😀\n\nb", "a é€😀\r\n\r\nb\r\n",
                                    "a é€😀\r\rb\r", "\uFEFFa é€😀\n\r\nb\n"};
  for (const bool big_endian : {false, true}) {
    forms.push_back(Wide<char16_t>(u"\uFEFFa é€😀\r\n\r\nb\r\n", big_endian));
  }
  for (const std::string& form : forms) {
    EXPECT_EQ(Lines(form), "a é€😀||b|");
    EXPECT_EQ(Lines(Gzip(form.substr(0, 3)) + Gzip(form.substr(3))), "a é€😀||b|");
    EXPECT_THAT(ReadText(Put("f", form), 100).value_or(""),
                ::testing::AnyOf("a é€😀\n\nb\n", "a é€😀\n\nb"));
  }
  EXPECT_EQ(Lines(""), "");
  EXPECT_EQ(Lines("\uFEFFa\n\uFEFFb\n"), "a|b|");
}

TEST_F(Files, CharactersAndLineEndsMayStraddleReads) {
  for (size_t padding = 65530; padding < 65538; ++padding) {
    const std::string start(padding, 'a');
    EXPECT_EQ(Lines(start + "😀\r\nb"), start + "😀|b|");
    const std::u16string wide = u"\uFEFF" + std::u16string(padding - 32769, u'a') + u"😀\r\nb";
    EXPECT_EQ(Lines(Gzip(Wide<char16_t>(wide, false))), start.substr(32769) + "😀|b|");
  }
}

TEST_F(Files, AnotherEncodingIsRefusedWithItsPlace) {
  const std::pair<std::string, const char*> rows[] = {
      {"a\r\n# caf\xe9 \n", "f:2:6: a byte of another encoding"},
      {std::string(70000, '\n') + "\xc0\xaf", "f:70001:1: a byte of another encoding"},
      {Wide<char16_t>(u"\uFEFFa\xd800z", false), "f:1:2: a byte of another encoding"},
      {Wide<char16_t>(u"ab", false),
       "f:1:2: a NUL byte: the file is not text, or is in another encoding"},
      {Wide<char32_t>(U"\uFEFFab", false),
       "f:1:1: a NUL byte: the file is not text, or is in another encoding"},
      {"\xff\xfez\0z"s, "f:1:2: the file ends inside a character"},
  };
  for (const auto& [bytes, cause] : rows) {
    const std::string message =
        absl::StrCat(cause, "; save the file as UTF-8, or as UTF-16 with a BOM");
    EXPECT_EQ(Lines(bytes), message);
    EXPECT_EQ(Message(ReadText(Path("f"), 1 << 20).status()), message);
  }
}

TEST_F(Files, DamageIsNamed) {
  const std::string packed = Gzip("first\nsecond\n");
  for (size_t size = 2; size < packed.size(); ++size) {
    EXPECT_EQ(Lines(packed.substr(0, size)), "f: the gzip data is truncated");
  }
  EXPECT_EQ(Lines(packed + "third\n"), "f: the gzip data is damaged: incorrect header check");
  EXPECT_EQ(Lines("PK\x03\x04"), "f: is compressed with zip; give plain text or gzip");
  EXPECT_EQ(Message(ReadText(Path("absent"), 1).status()),
            "absent: cannot read: No such file or directory");
}

TEST_F(Files, LimitsAreExact) {
  const std::string longest(kMaxLineBytes, 'a');
  EXPECT_EQ(Lines(longest + "\r\n").size(), kMaxLineBytes + 1);
  EXPECT_EQ(Lines("\n" + longest + "a\n"), "f:2: the line is past the limit of 1 MiB");
  for (const std::string& form : {longest, Gzip(longest)}) {
    EXPECT_TRUE(ReadText(Put("f", form), kMaxLineBytes).ok());
    EXPECT_EQ(Message(ReadText(Path("f"), kMaxLineBytes - 1).status()),
              "f: the file is past the limit of 1,048,575 bytes, counted uncompressed");
  }
}

TEST_F(Files, AFileChangesOnlyAtCommit) {
  const std::string path = Put("f", "old");
  for (const bool commit : {false, true}) {
    const auto file = *AtomicFile::Open(path);
    ASSERT_TRUE(file->Append(std::string(1 << 20, 'n')).ok());
    EXPECT_EQ(Bytes("f"), "old");
    EXPECT_TRUE(!commit || file->Commit().ok());
  }
  EXPECT_EQ(Bytes("f"), std::string(1 << 20, 'n'));
  EXPECT_THAT(Listing(), ElementsAre("f"));
}

TEST_F(Files, AReplacedFileKeepsItsModeAndItsLinks) {
  chmod(Put("f", "old").c_str(), 0640);
  std::filesystem::create_symlink("f", Path("link"));
  std::filesystem::create_symlink("new", Path("dangling"));
  ASSERT_TRUE(WriteAtomically(Path("link"), "one").ok());
  ASSERT_TRUE(WriteAtomically(Path("dangling"), "two").ok());
  EXPECT_EQ(Bytes("f") + Bytes("new"), "onetwo");
  EXPECT_EQ(std::filesystem::status(Path("f")).permissions(), std::filesystem::perms{0640});
  EXPECT_THAT(Listing(), UnorderedElementsAre("f", "link", "dangling", "new"));
}

TEST_F(Files, PipesAndDescriptorsAreWrittenStraightTo) {
  ASSERT_EQ(mkfifo(Path("fifo").c_str(), 0600), 0);
  EXPECT_TRUE(CheckWritable(Path("fifo")).ok());
  std::thread reader([&] { EXPECT_EQ(Bytes("fifo"), "piped"); });
  EXPECT_TRUE(WriteAtomically(Path("fifo"), "piped").ok());
  reader.join();

  const Descriptor log(open(Put("log", "before ").c_str(), O_WRONLY | O_APPEND));
  EXPECT_TRUE(WriteAtomically(absl::StrCat("/dev/fd/", log.get()), "after").ok());
  EXPECT_EQ(Bytes("log"), "before after");
}

TEST_F(Files, AnUnwritablePathIsBadUsageAndAFullDiskIsNot) {
  EXPECT_TRUE(CheckWritable(Path("new")).ok());
  EXPECT_THAT(Listing(), IsEmpty());
  std::filesystem::create_symlink("loop", Path("loop"));
  for (const std::string& path :
       {Path("absent/f"), Path(""), Put("f", "") + "/g", Path("loop"), Path("absent/"), ""s}) {
    EXPECT_TRUE(absl::IsInvalidArgument(CheckWritable(path))) << path;
  }
  EXPECT_EQ(WriteAtomically("/dev/full", "x"),
            absl::UnavailableError("/dev/full: cannot write: No space left on device"));
}

TEST_F(Files, AKillLeavesTheOldFileWhole) {
  const std::string path = Put("f", "old");
  const auto die_while_writing = [&] {
    const auto file = *AtomicFile::Open(path);
    file->Append(std::string(1 << 20, 'n')).IgnoreError();
    raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_writing(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(Bytes("f"), "old");
  if (Descriptor(open(dir_->path().c_str(), O_WRONLY | O_TMPFILE, 0600)).valid()) {
    EXPECT_THAT(Listing(), ElementsAre("f"));
  }
}

TEST_F(Files, UpdatesUnderTheLockLoseNothing) {
  const std::string path = Put("f", "");
  const auto update = [&] {
    for (int i = 0; i < 10; ++i) {
      const Descriptor lock = *LockForUpdate(path);
      const std::string text = *ReadText(path, 100);
      std::this_thread::yield();
      EXPECT_TRUE(WriteAtomically(path, text + "x").ok());
    }
  };
  std::thread other(update);
  update();
  other.join();
  EXPECT_EQ(Bytes("f"), std::string(20, 'x'));
  EXPECT_THAT(Listing(), ElementsAre("f"));
}

TEST(ScratchDir, GoesWithItsOwnerAndOnAnInterrupt) {
  const std::string gone = (*ScratchDir::Make())->path();
  EXPECT_FALSE(std::filesystem::exists(gone));

  const std::unique_ptr<ScratchDir> scratch = *ScratchDir::Make();
  ASSERT_TRUE(WriteAtomically(scratch->path() + "/f", "x").ok());
  EXPECT_EXIT((RunInterruptCleanups(), _exit(7)), ::testing::ExitedWithCode(7), "");
  EXPECT_FALSE(std::filesystem::exists(scratch->path()));
}

TEST(Spool, KeepsEachStreamsOrderAcrossSpills) {
  Spool spool;
  std::vector<std::string> expected(5);
  std::mt19937 random(1);
  for (size_t bytes = 0; bytes < 3 * Spool::kMemoryBytes;) {
    const int stream = static_cast<int>(random() % 4);
    const std::string line(random() % 2000, static_cast<char>('a' + random() % 26));
    ASSERT_TRUE(spool.Append(stream, line).ok());
    expected[stream] += line + "\n";
    bytes += line.size();
  }
  for (int stream = 0; stream < expected.size(); ++stream) {
    std::string replayed;
    const auto collect = [&](absl::string_view line) {
      absl::StrAppend(&replayed, line, "\n");
      return absl::OkStatus();
    };
    ASSERT_TRUE(spool.Replay(stream, collect).ok());
    EXPECT_TRUE(replayed == expected[stream]) << stream;
  }
}

}  // namespace
}  // namespace metagate
