// The JSON API's answers, as docs/web-api.md has them.

export interface Device {
  name: string;
  state: "starting" | "up" | "lost";
  loss: string | null;
  host: string | null;
  address: string | null;
  architecture: string | null;
  cores: number | null;
  memory_bytes: number | null;
  gpu: string | null;
  per_second: number | null;
  round_trip_us: number | null;
  has_camera: boolean;
}

export interface Lab {
  model: string;
  expectation: string;
  steps: string[];
  threshold: { value: number; white: number | null } | null;
  most_computations: number;
  devices: Device[];
}

export interface Span {
  start_us: number;
  length_us: number;
}

export interface Computation {
  device: string | null;
  address: string | null;
  error: string | null;
  label: number | null;
  score: number | null;
  outputs: string | null;
  sent_us: number;
  received_us: number;
  transfer_us: number;
  wait: Span;
  prepare: Span;
  compute: Span;
}

export type Replication = "between-graph" | "in-graph";
export type Policy = "fastest" | "round-robin" | "nearest";

/** A count that is no number is sent as it was typed, for the server to refuse in its own words. */
export interface Experiment {
  replication: Replication;
  counts?: Record<string, number | string>;
  total?: number | string;
  policy?: Policy;
  place?: string[];
}

export interface Run {
  id: number;
  replication: Replication;
  policy: Policy | null;
  place: string[];
  setup_us: number;
  total_us: number;
  losses: string[];
  computations: Computation[];
}

export interface Preview extends Computation {
  scores: { label: number; score: number }[];
  pictures: { step: string; shape: number[]; png: string }[];
}

export interface RanNode {
  name: string;
  operation: string;
  copy: string;
  device: string;
  processor: string;
  movable: boolean;
  inputs: number[];
}

export interface JobSummary {
  id: string;
  on: string;
  handle: string;
  state: string;
  detail: string | null;
  gang: string;
  command: string[];
  folder: string;
  submitted_ms: number;
  elapsed_ms?: number;
  attempt?: number;
  exit_code?: number | null;
  cause?: { message: string; hint: string | null; excerpt: string | null } | null;
}

export interface JobList {
  jobs: JobSummary[];
  older: number;
  faults: string[];
}

export interface Task {
  name: string;
  host: string | null;
  state: string;
  exit_code: number | null;
  cpu_percent: number | null;
  memory_bytes: number | null;
  progress: string | null;
  gpus: { name: string; busy_percent: number | null }[];
}

export interface Job extends JobSummary {
  tasks: Task[];
  phases: { phase: string; start_ms: number; end_ms: number }[];
}

export interface LogWindow {
  total: number;
  first: number;
  loading: boolean;
  truncated: boolean;
  fault: string | null;
  lines: { number: number; task: string | null; kind: string; text: string }[];
}

export interface Usage {
  at_ms: number;
  cpu_percent: number;
  memory_bytes: number;
  gpu_busy_percent: number | null;
  gpu_memory_bytes: number | null;
}

export interface Results {
  folder: string | null;
  in_place: boolean;
  unfetched: boolean;
  partial: boolean;
  files: { path: string; bytes: number; is_fit_report: boolean; is_too_large: boolean }[];
}
