// ledger FOLDER URL [FROM TO AMOUNT]
//
// Records a transfer on this device, syncs if the server can be reached, and prints the balances.
#include <coppice.hpp>
#include <iostream>

using coppice::Value;

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 6) {
    std::cerr << "Usage: ledger FOLDER URL [FROM TO AMOUNT]\n";
    return 2;
  }
  const coppice::Database db(argv[1], "ledger");
  // A native view needs no JavaScript. Change its version whenever the function changes.
  const coppice::Hook balances =
      db.define_view("balances", "1", "_sum", [](const Value& doc, const coppice::Emit& emit) {
        const Value* const amount = doc.as_object().if_contains("amount");
        if (amount == nullptr || !amount->is_int64()) return;
        emit(doc.at("from"), -amount->as_int64());
        emit(doc.at("to"), *amount);
      });

  if (argc == 6) db.put({{"from", argv[3]}, {"to", argv[4]}, {"amount", std::stol(argv[5])}});
  try {
    db.sync({{"url", argv[2]}, {"create", true}}).wait(std::chrono::seconds(5));
    std::cout << "Synced.\n";
  } catch (const coppice::Error& error) {
    std::cout << "Not synced: " << error.name() << '\n';
  }

  for (const Value& row : db.query("balances", {{"group", true}})) std::cout << row << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
