#ifndef METAGATE_REPORT_OP_TABLE_H_
#define METAGATE_REPORT_OP_TABLE_H_

#include <string>
#include <vector>

#include "metagate/result/result.h"

namespace metagate {

// A row for each op: its name, the metrics of the input alone, its counts, then each side's
// metrics.
struct OpTable {
  struct Row {
    std::string op;
    std::vector<double> values;  // NaN where there is none.
  };

  std::vector<std::string> columns;  // Of the values.
  std::vector<Row> rows;
};

OpTable MakeOpTable(const Result& result);

// A value of the table for a person: "42,432", "0.0125", or "-" for none.
std::string DisplayNumber(double value);

// The table as RFC 4180 has it. Text that a spreadsheet would take for a formula gets a leading '.
std::string CsvReport(const Result& result);

}  // namespace metagate

#endif  // METAGATE_REPORT_OP_TABLE_H_
