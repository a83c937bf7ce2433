// Writing SQL from names and values that are not ours.

/** @typedef {import("./api.js").Column} Column */

/** @type {(name: string) => string} */
export const quoteName = (name) => `\`${name.replaceAll("`", "``")}\``;

/** @type {(text: string) => string} */
export const quoteText = (text) => `'${text.replaceAll("'", "''")}'`;

/** @type {(column: Column) => boolean} */
export const isInteger = ({ type }) => /^(TINYINT|SMALLINT|INT|BIGINT)$/.test(type);

/** @type {(column: Column) => boolean} */
export const isNumber = (column) => isInteger(column) || /^(FLOAT|DOUBLE|DECIMAL)/.test(column.type);

/** @type {(column: Column) => boolean} */
export const isNested = ({ type }) => /^(ARRAY|ROW)/.test(type);

/** @type {(column: Column, value: any) => string} */
export function equals({ name }, value) {
  return value === null ? `${quoteName(name)} IS NULL` : `CAST(${quoteName(name)} AS STRING) = ${quoteText(String(value))}`;
}

/** @typedef {Column & {hidden: boolean}} TableColumn */

export const columnsQuery = "SELECT table_name, name, type, hidden FROM _columns ORDER BY table_name, ordinal";

/**
 * Gathers the rows of columnsQuery by table.
 * @param {(TableColumn & {table_name: string})[]} rows
 */
export function tablesOf(rows) {
  /** @type {Map<string, TableColumn[]>} */
  const tables = new Map();
  for (const { table_name, ...column } of rows) tables.set(table_name, [...(tables.get(table_name) ?? []), column]);
  return tables;
}
