import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import type { Device } from "./types";

const COLOURS = 8;

/** The class that sets `--colour` to a device's own. */
export function colourOf(devices: Device[], name: string | null): string {
  const place = devices.findIndex((device) => device.name === name);
  return place < 0 ? "" : `colour-${place % COLOURS}`;
}

export function DeviceName({ devices, name }: { devices: Device[]; name: string | null }) {
  return <span class={`device ${colourOf(devices, name)}`}>{name ?? "no device"}</span>;
}

interface Trouble {
  message: string;
  hint?: string | null;
}

export function Alert({ problem, children }: { problem: Trouble | null | undefined; children?: ComponentChildren }) {
  if (!problem) return null;
  return (
    <div class="alert" role="alert">
      <strong>{problem.message}</strong>
      {children}
      {problem.hint && <p>{problem.hint}</p>}
    </div>
  );
}

export function Empty({ children }: { children: ComponentChildren }) {
  return (
    <p class="empty" role="status">
      {children}
    </p>
  );
}

export function Badge({ state, children }: { state: string; children?: ComponentChildren }) {
  return <span class={`badge ${state}`}>{children ?? state}</span>;
}

interface ScrollerProps {
  label: string;
  tall?: boolean;
  onScroll?: (top: number) => void;
  children: ComponentChildren;
}

/** A box that scrolls, by keyboard too. */
export function Scroller({ label, tall, onScroll, children }: ScrollerProps) {
  return (
    <section
      class={tall ? "scroller tall" : "scroller"}
      aria-label={label}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: otherwise some browsers' keys cannot scroll it.
      tabIndex={0}
      onScroll={(event) => onScroll?.(event.currentTarget.scrollTop)}
    >
      {children}
    </section>
  );
}

interface ChoiceProps<Value> {
  legend: string;
  options: [Value, string][];
  value: Value;
  onChange: (value: Value) => void;
}

export function Choice<Value extends string>({ legend, options, value, onChange }: ChoiceProps<Value>) {
  const name = useId();
  return (
    <fieldset class="choice">
      <legend>{legend}</legend>
      <div>
        {options.map(([option, label]) => (
          <label key={option}>
            <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
            {label}
          </label>
        ))}
      </div>
    </fieldset>
  );
}
