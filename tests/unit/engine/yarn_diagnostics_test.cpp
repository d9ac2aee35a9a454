#include "engine/yarn/diagnostics.hpp"
#include "support/support.hpp"

namespace muster::yarn {
namespace {

using ::testing::HasSubstr;
using State = Whereabouts::State;

// A NodeManager says this twice over.
std::string exit_notice(int code, const std::string& errors) {
  const std::string once =
      fmt("[2027-01-01 10:00:00.000]Container exited with a non-zero exit code {}. Error file: prelaunch.err.\n"
          "Last 4096 bytes of prelaunch.err :\nLast 4096 bytes of stderr :\n{}\n\n",
          code, errors);
  return "[2027-01-01 10:00:00.000]Exception from container-launch.\nExit code: 1\n\n" + once + once;
}

Whereabouts whereabouts(Report::State state, const std::string& diagnostics) {
  Report report;
  report.set_state(state);
  report.set_queue("q");
  report.set_host("node");
  report.set_port(state == Report::ACCEPTED ? -1 : 7);
  report.set_diagnostics(diagnostics);
  return read_report(report);
}

TEST(YarnDiagnostics, PassesOnTheErrorOutputOnce) {
  EXPECT_EQ(explain_exit("it", 3, exit_notice(3, "boom\n")).message, "it exited with code 3: boom");
  EXPECT_EQ(explain_exit("it", 3, exit_notice(3, "one\n[rank 0] two\n")).message,
            "it exited with code 3:\none\n[rank 0] two");
  EXPECT_EQ(explain_exit("it", 3, exit_notice(3, "")).message, "it exited with code 3");
  EXPECT_THAT(explain_exit("it", 126, "").hint, HasSubstr("noexec"));
}

TEST(YarnDiagnostics, ExplainsYarnsOwnKills) {
  const Error memory = explain_exit(
      "it", -104, "[now]Container [pid=1] is over. Current usage: 1.4 GB of 1 GB used. Killing container.\nDump");
  EXPECT_EQ(memory.message, "it was killed for passing its memory limit: 1.4 GB of 1 GB used");
  EXPECT_EQ(memory.hint, "Raise --memory.");
  EXPECT_EQ(explain_exit("it", -1000, "[now]File does not exist: /x\n\tat a.B(B.java:1)").message,
            "it could not be set up: File does not exist: /x");
  EXPECT_THAT(explain_exit("it", -102, "N/A").message, HasSubstr("preempted"));
}

TEST(YarnDiagnostics, ReadsAReport) {
  EXPECT_EQ(whereabouts(Report::RUNNING, "").state, State::running);
  EXPECT_EQ(whereabouts(Report::RUNNING, "").coordinator.text(), "node:7");
  const auto held =
      whereabouts(Report::ACCEPTED, "[now] Queue's AM resource limit exceeded.  Details : AM Partition = x");
  EXPECT_EQ(held.state, State::waiting);
  EXPECT_EQ(held.reason, "queue `q` holds the job back: Queue's AM resource limit exceeded.");
  const auto crashed =
      whereabouts(Report::FAILED, "AM Container exited with  exitCode: 7\nFailing this attempt.Diagnostics: " +
                                      exit_notice(7, "boom") + "For more detailed output, see the page");
  EXPECT_EQ(crashed.state, State::gone);
  EXPECT_EQ(crashed.reason, "the coordinator's container exited with code 7: boom");
  EXPECT_EQ(whereabouts(Report::KILLED, "by ann").reason, "the YARN application was killed: by ann");
}

}  // namespace
}  // namespace muster::yarn
