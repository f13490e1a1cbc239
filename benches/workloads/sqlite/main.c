// A shop's database, in memory: bulk loading, short transactions and reports.
#include "sqlite3.h"
#include "workload.h"

static sqlite3 *db;
static uint64_t state, checksum;

static const char schema[] =
    "PRAGMA temp_store = MEMORY; PRAGMA foreign_keys = ON;"
    "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, city TEXT, settings TEXT);"
    "CREATE TABLE product(id INTEGER PRIMARY KEY, name TEXT, price REAL, stock INT);"
    "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT REFERENCES customer,"
    "  product INT REFERENCES product, amount INT CHECK (amount > 0), day INT, note TEXT);"
    "CREATE TABLE visit(page TEXT PRIMARY KEY, hits INT) WITHOUT ROWID;"
    "CREATE INDEX sale_by_customer ON sale(customer, day);"
    "CREATE TRIGGER take_stock AFTER INSERT ON sale BEGIN"
    "  UPDATE product SET stock = stock - new.amount WHERE id = new.product; END;";

static const char *const common_reports[] = {
    "SELECT city, count(*), sum(amount * price) FROM sale JOIN customer c ON c.id = customer"
    "  JOIN product p ON p.id = product GROUP BY city ORDER BY 3 DESC, 1 LIMIT 20",
    "SELECT count(*), max(length(note)) FROM sale WHERE note LIKE '%ta%' AND amount > 2",
    "SELECT day, sum(sum(amount)) OVER (ORDER BY day ROWS 6 PRECEDING) FROM sale GROUP BY day",
    "SELECT json_extract(settings, '$.theme'), count(*) FROM customer GROUP BY 1",
    "SELECT note FROM sale WHERE day % 3 = 0 ORDER BY note COLLATE NOCASE, id",
    "UPDATE product SET price = round(price * 1.02, 2) WHERE stock % 3 = 0",
    NULL,
};

static const char *const training_reports[] = {
    "SELECT name FROM customer WHERE id IN (SELECT customer FROM sale WHERE amount > 7)",
    "SELECT product, count(DISTINCT customer), avg(amount) FROM sale GROUP BY 1 HAVING sum(day) > 9",
    "WITH RECURSIVE days(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM days WHERE n < 999)"
    "  SELECT date('2020-01-01', n || ' days') FROM days",
    "DELETE FROM sale WHERE id % 11 = 0",
    NULL,
};

static const char *const evaluation_reports[] = {
    "SELECT upper(name) FROM customer c"
    "  WHERE NOT EXISTS (SELECT 1 FROM sale WHERE customer = c.id AND day > 300)",
    "SELECT substr(note, 1, 3), min(day), total(amount) FROM sale GROUP BY 1",
    "SELECT name FROM product UNION SELECT page FROM visit EXCEPT SELECT city FROM customer",
    "DELETE FROM sale WHERE day < 25",
    NULL,
};

static const char *const unlike_reports[] = {
    "SELECT sum(length(replace(hex(printf('%.3f %s', price * n.id, p.name)), '3', 'xy')))"
    "  FROM product p, (SELECT id FROM product LIMIT 12) n",
    "SELECT ntile(7) OVER w, percent_rank() OVER w, lag(name, 2) OVER w FROM customer"
    "  WINDOW w AS (PARTITION BY city ORDER BY name, id)",
    "SELECT count(*) FROM customer c, product p"
    "  WHERE c.id < 60 AND (trim(p.name, 'abk') GLOB '*[a-m]?o*' OR instr(c.name, p.name))",
    "SELECT count(*) FROM customer, json_tree(json_patch(settings, json_object('a', json_array(1, name))))",
    "ANALYZE",
    "REINDEX",
    "VACUUM",
    "PRAGMA integrity_check",
    NULL,
};

static void check(int succeeded) {
  if (!succeeded) {
    fprintf(stderr, "sqlite: %s\n", sqlite3_errmsg(db));
    exit(1);
  }
}

static sqlite3_stmt *prepare(const char *sql) {
  sqlite3_stmt *statement;
  check(sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK);
  return statement;
}

static void read_rows(sqlite3_stmt *statement) {
  while (sqlite3_step(statement) == SQLITE_ROW)
    for (int i = 0; i < sqlite3_column_count(statement); i++)
      checksum = mix(checksum, sqlite3_column_type(statement, i) == SQLITE_TEXT
                                   ? sqlite3_column_bytes(statement, i)
                                   : sqlite3_column_int64(statement, i));
  check(sqlite3_reset(statement) == SQLITE_OK);
}

static void run(const char *sql) {
  sqlite3_stmt *statement = prepare(sql);
  read_rows(statement);
  sqlite3_finalize(statement);
}

static void bind_words(sqlite3_stmt *statement, int index, unsigned count, unsigned vocabulary) {
  char text[256];
  size_t length = 0;
  while (count--) {
    length += spell(random_skewed(&state, vocabulary), text + length);
    text[length++] = ' ';
  }
  sqlite3_bind_text(statement, index, text, (int)length - 1, SQLITE_TRANSIENT);
}

// Adds rows to both tables, with two words as the name.
static void fill_catalog(unsigned count) {
  sqlite3_stmt *customer = prepare(
      "INSERT INTO customer VALUES (NULL, ?1, ?2, json_object('theme', ?3 % 5, 'limit', ?3))");
  sqlite3_stmt *product = prepare("INSERT INTO product VALUES (NULL, ?1, ?2, 1000)");
  run("BEGIN");
  while (count--) {
    bind_words(customer, 1, 2, 5000);
    bind_words(customer, 2, 1, 200);
    sqlite3_bind_int(customer, 3, random_below(&state, 1000));
    read_rows(customer);
    bind_words(product, 1, 2, 9000);
    sqlite3_bind_double(product, 2, random_skewed(&state, 20000) / 100.0);
    read_rows(product);
  }
  run("COMMIT");
  sqlite3_finalize(customer);
  sqlite3_finalize(product);
}

static void record_sales(unsigned count, unsigned catalog) {
  sqlite3_stmt *sale = prepare("INSERT INTO sale VALUES (NULL, ?, ?, ?, ?, ?)");
  run("BEGIN");
  while (count--) {
    sqlite3_bind_int(sale, 1, 1 + random_skewed(&state, catalog));
    sqlite3_bind_int(sale, 2, 1 + random_skewed(&state, catalog));
    sqlite3_bind_int(sale, 3, 1 + random_skewed(&state, 12));
    sqlite3_bind_int(sale, 4, random_below(&state, 365));
    bind_words(sale, 5, 1 + random_below(&state, 6), 3000);
    read_rows(sale);
  }
  run("COMMIT");
  sqlite3_finalize(sale);
}

// Some requests reuse a statement, and some are parsed and planned each time.
static void serve_requests(unsigned count, unsigned catalog) {
  sqlite3_stmt *visit =
      prepare("INSERT INTO visit VALUES (?, 1) ON CONFLICT DO UPDATE SET hits = hits + 1");
  sqlite3_stmt *history = prepare("SELECT day, name, amount * price FROM sale JOIN product p"
                                  "  ON p.id = product WHERE customer = ? ORDER BY day DESC LIMIT 5");
  while (count--) {
    bind_words(visit, 1, 1, 4000);
    read_rows(visit);
    unsigned customer = 1 + random_below(&state, catalog);
    sqlite3_bind_int(history, 1, customer);
    read_rows(history);
    if (count % 4 == 0) {
      char *sql = sqlite3_mprintf("SELECT name, count(s.id) FROM customer c LEFT JOIN sale s"
                                  "  ON customer = c.id AND day BETWEEN %u AND 365 WHERE c.id = %u",
                                  random_below(&state, 365), customer);
      run(sql);
      sqlite3_free(sql);
    }
  }
  sqlite3_finalize(visit);
  sqlite3_finalize(history);
}

static void run_all(const char *const *statements) {
  while (*statements)
    run(*statements++);
}

int main(int argc, char **argv) {
  Input input = read_input(argc, argv);
  state = input.training ? 1 : 2;
  check(sqlite3_open(":memory:", &db) == SQLITE_OK);
  check(sqlite3_exec(db, schema, NULL, NULL, NULL) == SQLITE_OK);
  unsigned catalog = input.size * (input.training ? 100 : 140);
  fill_catalog(catalog);
  for (int repeat = 0; input.unlike && repeat < 6; repeat++)
    run_all(unlike_reports);
  for (int quarter = 0; !input.unlike && quarter < 4; quarter++) {
    record_sales(input.size * (input.training ? 300 : 240), catalog);
    serve_requests(input.size * (input.training ? 120 : 160), catalog);
    run_all(common_reports);
    run_all(input.training ? training_reports : evaluation_reports);
  }
  run("CREATE INDEX customer_by_name ON customer(name)");
  check(sqlite3_close(db) == SQLITE_OK);
  print_checksum(checksum);
  return 0;
}
