// What the rest of lib/ may know of the addon: its enums, which the compiler turns into numbers, and its plain types.

export { CauseKind, ContentKind, EventKind, Flag, Form, SourceKind } from './addon.js'
export type {
  BreakerOptions,
  DiskOptions,
  FailureFacts,
  HookAllowance,
  HookVerdict,
  LaneOptions,
  LimitOptions,
  LoginCredentials,
  NetworkOptions,
  Options,
  ResponseHead,
  ServiceLimitOptions,
  ServiceOptions,
  ShareOptions,
} from './addon.js'

/** Stands for an id or a number that is absent. */
export const NONE = -1
