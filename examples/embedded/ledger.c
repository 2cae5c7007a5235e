/* ledger FOLDER URL [FROM TO AMOUNT]
 *
 * Records a transfer on this device, syncs if the server can be reached, and prints the balances. */
#include <coppice.h>
#include <stdio.h>
#include <stdlib.h>

static const char design[] =
    "{\"views\": {\"balances\": {\"reduce\": \"_sum\", \"map\":"
    " \"function (doc) { if (doc.amount) { emit(doc.from, -doc.amount); emit(doc.to, doc.amount); } }\"}}}";

static coppice_error* error;

static void check(bool succeeded) {
  if (succeeded) return;
  fprintf(stderr, "%s: %s\n", error->error, error->message);
  exit(1);
}

static void discard(char* result) {
  check(result);
  coppice_free(result);
}

static bool add_design(void* context, const char* current, coppice_output* output) {
  (void)context;
  return strcmp(current, "null") != 0 || coppice_reply(output, design);
}

/* C has no JSON of its own. A real app would escape its text with a library. */
static const char* plain(const char* text) {
  if (strlen(text) < 400 && !strpbrk(text, "\"\\")) return text;
  fputs("This example takes only short text, with no quotes or backslashes.\n", stderr);
  exit(2);
}

static void try_to_sync(coppice_db* db, const char* url) {
  char options[1024];
  snprintf(options, sizeof options, "{\"url\": \"%s\", \"create\": true}", plain(url));
  coppice_sync* sync = coppice_sync_start(db, options, (coppice_listener){0}, &error);
  check(sync);
  if (coppice_sync_wait(sync, 5000, &error)) {
    puts("Synced.");
  } else {
    printf("Not synced: %s\n", error->error);
    coppice_free(error);
  }
  coppice_close(sync);
}

int main(int argc, char** argv) {
  if (argc != 3 && argc != 6) {
    fputs("Usage: ledger FOLDER URL [FROM TO AMOUNT]\n", stderr);
    return 2;
  }
  coppice_db* db = coppice_open(argv[1], "ledger", NULL, &error);
  check(db);
  discard(coppice_update(db, coppice_id("_design/ledger"), (coppice_function){.call = add_design}, &error));

  if (argc == 6) {
    char transfer[1024];
    snprintf(transfer, sizeof transfer, "{\"from\": \"%s\", \"to\": \"%s\", \"amount\": %ld}", plain(argv[3]),
             plain(argv[4]), strtol(argv[5], NULL, 10));
    discard(coppice_put(db, transfer, &error));
  }
  try_to_sync(db, argv[2]);

  coppice_rows* balances = coppice_query(db, "ledger/balances", "{\"group\": true}", &error);
  check(balances);
  for (char* row; check(coppice_next(balances, &row, &error)), row; coppice_free(row)) puts(row);
  coppice_close(db);
  return 0;
}
