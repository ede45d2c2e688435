import type { Budget } from "./api/types";

const LOCALE = "en-US";
const CURRENCY = { style: "currency", currency: "USD" } as const;
const cents = new Intl.NumberFormat(LOCALE, CURRENCY);
const fractions = new Intl.NumberFormat(LOCALE, { ...CURRENCY, maximumSignificantDigits: 3 });
const exact = new Intl.NumberFormat(LOCALE, { ...CURRENCY, maximumFractionDigits: 12 });
const compact = new Intl.NumberFormat(LOCALE, { notation: "compact", maximumFractionDigits: 1 });

/** Rounded, but never to zero: most calls cost less than a cent. */
export const usd = (amount: number) => (amount && Math.abs(amount) < 0.1 ? fractions : cents).format(amount);
export const exactUsd = (amount: number) => exact.format(amount);
export const count = (number: number) => number.toLocaleString(LOCALE);
export const shortCount = (number: number) => compact.format(number);
export const plural = (number: number, noun: string) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name: string) => name.replaceAll("_", " ");

/** Rounded down, so that 100% means all. */
export const percent = (share: number) => (share > 0 && share < 0.01 ? "<1%" : `${Math.floor(share * 100)}%`);

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 120_000 ? `${Number((ms / 1000).toFixed(1))} s` : `${Math.round(ms / 60_000)} min`;
}

const DAY = { month: "short", day: "numeric" } as const;
const MINUTE = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
type Time = string | number;

export const day = (at: Time) => new Date(at).toLocaleString(LOCALE, DAY);
export const clock = (at: Time) => new Date(at).toLocaleString(LOCALE, MINUTE);
export const minute = (at: Time) => `${day(at)}, ${clock(at)}`;
export const date = (at: Time) => new Date(at).toLocaleString(LOCALE, { ...DAY, year: "numeric" });
export const second = (at: Time) =>
  `${day(at)}, ${new Date(at).toLocaleString(LOCALE, { ...MINUTE, second: "2-digit" })}`;

export function budgetWindow({ per, rolling }: Budget): string {
  if (rolling) return `in any ${rolling}`;
  return per === "total" ? "in all" : per === "hour" ? "an hour" : `a ${per}`;
}
