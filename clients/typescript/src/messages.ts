// Generated from proto/ by `make stubs`.

import type { Given, Route } from "./wire.js";

/** What a token may do in its project. Each role includes those before it. */
export type Role =
  | "ROLE_UNSPECIFIED"
  | "ROLE_READ"
  | "ROLE_MEASURE"
  | "ROLE_MANAGE";

/** Asks about the token that comes with it. */
export interface GetCallerRequest {
}

/** The holder of the token. */
export interface GetCallerResponse {
  /** The name that the history records; `local` on a server without tokens. */
  name: string;
  /** The only project whose experiments the caller sees. */
  project: string;
  /** What the caller may do there. */
  role: Role;
}

/** How a criterion is computed. Every key has a default. */
export interface CriterionSettings {
  /** How a mean is taken: `auto`, `quasi_monte_carlo`, `gauss` or `adaptive` quadrature, or `exact` sums over small counts. */
  expectation: string;
  /** How the posterior after a design's results is approximated: `auto`, `linearised`, `importance`, `metropolis`, `laplace`, `mixture` or `network`. */
  posterior: string;
  /** The parameter draws that a search takes its mean over. */
  draws?: number;
  /** The nodes of `gauss` for each parameter. */
  nodes?: number;
  /** The steps of Adam that train the `network`. */
  trainingSteps?: number;
  /** Whether the prior's precision counts in the alphabet and variance criteria; true by default. */
  prior?: boolean;
  /** What `fisher_scaled` divides each target's information by. They adapt by default. */
  scales: Scale[];
}

/** The typical Fisher information about one target. */
export interface Scale {
  /** The target. */
  name: string;
  /** Its information. */
  value: number;
}

/** Where an operation stands. */
export type OperationState =
  | "OPERATION_STATE_UNSPECIFIED"
  | "OPERATION_STATE_RUNNING"
  | "OPERATION_STATE_INTERRUPTED"
  | "OPERATION_STATE_DONE"
  | "OPERATION_STATE_FAILED"
  | "OPERATION_STATE_CANCELLED";

/** A slow Ask or Step. */
export interface Operation {
  /** The id of its request. */
  id: string;
  /** Where it stands. */
  state: OperationState;
  /** When it was asked for. */
  startTime?: string;
  /** While it runs: what it is doing, for people. */
  doing: string;
  /** The fraction of `doing` that is finished, where that is known. */
  progress?: number;
  /** The Dask worker that has it; empty for the server itself. */
  worker: string;
  /** Once it is done: the points. */
  stage?: Stage;
  /** Once a Step is done: what became of its rows. */
  receipt?: Receipt;
  /** If it failed: the name of the gRPC status that a plain call gets. */
  errorCode: string;
  /** If it failed: why. */
  error: string;
}

/** Asks for points without waiting. */
export interface StartAskRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Makes a retry count once, and names the operation. The server makes one if it is empty. */
  requestId: string;
  /** As for Ask. */
  options?: AskOptions;
}

/** The operation that was started. */
export interface StartAskResponse {
  /** Where it stands. */
  operation?: Operation;
}

/** Names an operation. */
export interface GetOperationRequest {
  /** The experiment's id. */
  experimentId: string;
  /** The operation's id. */
  operationId: string;
}

/** The operation. */
export interface GetOperationResponse {
  /** Where it stands. */
  operation?: Operation;
}

/** Names an experiment. */
export interface ListOperationsRequest {
  /** The experiment's id. */
  experimentId: string;
}

/** The latest 100 operations. */
export interface ListOperationsResponse {
  /** Oldest first, without `stage` and `receipt`. */
  operations: Operation[];
}

/** Names an operation. */
export interface WatchOperationRequest {
  /** The experiment's id. */
  experimentId: string;
  /** The operation's id. */
  operationId: string;
}

/** The operation at one moment. */
export interface WatchOperationResponse {
  /** The stream ends once it is not running. */
  operation?: Operation;
}

/** Names an operation. */
export interface ResumeOperationRequest {
  /** The experiment's id. */
  experimentId: string;
  /** The operation's id. */
  operationId: string;
}

/** The operation. */
export interface ResumeOperationResponse {
  /** Where it stands. */
  operation?: Operation;
}

/** Names an operation. */
export interface CancelOperationRequest {
  /** The experiment's id. */
  experimentId: string;
  /** The operation's id. */
  operationId: string;
}

/** The operation. */
export interface CancelOperationResponse {
  /** Cancelled, or else done or failed already. */
  operation?: Operation;
}

/** Asks for an experiment's changes. */
export interface WatchExperimentRequest {
  /** The experiment's id. */
  experimentId: string;
  /** The last revision that the caller has; 0 for the whole history. By default, the current one. */
  afterRevision?: number;
}

/** What is new. */
export interface WatchExperimentResponse {
  /** The revision that the events so far lead to. */
  revision: number;
  /** Those since the last message, in order. There may be none. */
  events: Event[];
  /** Those that are running now. */
  operations: Operation[];
}

/** What a model in Python was when its experiment began. The server fills it in, and refuses to go on with a function that computes something else. */
export interface ModelRecord {
  /** The name and version of the package. */
  package: string;
  /** The arguments of the function that the spec supplies. */
  arguments: string[];
  /** Each site and its family. */
  outline: string;
  /** The low and the high end of each number that the function reads, in the order of their names. */
  ranges: number[];
  /** Averages of what it computes within those ranges. */
  checks: number[];
}

/** Asks whether a history is as it was written. */
export interface VerifyExperimentRequest {
  /** The experiment's id. */
  experimentId: string;
  /** A hash that was noted earlier, or at least its first 16 digits. The chain must still have it. */
  head: string;
}

/** The verdict. */
export interface VerifyExperimentResponse {
  /** What is wrong. Empty if the chain holds. */
  fault: string;
  /** The latest revision. */
  revision: number;
  /** Its hash. */
  head: string;
  /** Who imported the experiment, when, and at which revision. Empty if it was created here. */
  origin: string;
}

/** Asks for a page of an export. */
export interface ExportExperimentRequest {
  /** The experiment's id. */
  experimentId: string;
  /** The most changes on the page. */
  pageSize: number;
  /** From the page before. */
  pageToken: string;
}

/** A page of an export. */
export interface ExportExperimentResponse {
  /** Whole lines. The pages, joined, are the file. */
  lines: Uint8Array;
  /** Empty on the last page. */
  nextPageToken: string;
}

/** Offers an export. */
export interface ImportExperimentRequest {
  /** Makes a retry count once. */
  requestId: string;
  /** The file, as it is or compressed with gzip. */
  content: Uint8Array;
}

/** The experiment. */
export interface ImportExperimentResponse {
  /** It keeps its id, unless that is taken. */
  experiment?: Experiment;
}

/** Archives an experiment. If it is as asked already, nothing changes. */
export interface ArchiveExperimentRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Opens it again instead. */
  reopen: boolean;
  /** Why, for the history. */
  reason: string;
}

/** It is as asked. */
export interface ArchiveExperimentResponse {
}

/** Purges one subject of a cohort. */
export interface PurgeSubjectRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Makes a retry count once. */
  requestId: string;
  /** The subject's name. */
  subject: string;
  /** Why. Required. It stays on record. */
  reason: string;
}

/** What went. */
export interface PurgeSubjectResponse {
  /** The ids of the points. */
  points: number[];
  /** The ids of the observations, voided ones included. */
  observations: number[];
  /** The ids of the records of doses, covariates and starts. */
  records: number[];
}

/** Purges an experiment. If it is purged already, nothing changes. */
export interface PurgeExperimentRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Why. Required. It stays on record. */
  reason: string;
}

/** It is purged. */
export interface PurgeExperimentResponse {
}

/** Whether an experiment is in use. */
export type ExperimentState =
  | "EXPERIMENT_STATE_UNSPECIFIED"
  | "EXPERIMENT_STATE_OPEN"
  | "EXPERIMENT_STATE_ARCHIVED"
  | "EXPERIMENT_STATE_PURGED";

/** What has become of a point. */
export type PointState =
  | "POINT_STATE_UNSPECIFIED"
  | "POINT_STATE_PENDING"
  | "POINT_STATE_MEASURED"
  | "POINT_STATE_WITHDRAWN"
  | "POINT_STATE_FAILED"
  | "POINT_STATE_UNREACHABLE"
  | "POINT_STATE_VOIDED";

/** Where an experiment stands. */
export interface Experiment {
  /** Given by the server. */
  id: string;
  /** The spec's name. */
  name: string;
  /** When it was created. */
  createTime?: string;
  /** How many changes it has had. */
  revision: number;
  /** The spec as created. Lists leave out this field and those up to `subjects`. */
  spec?: Spec;
  /** Observations that count in the posterior. */
  observationCount: number;
  /** Points that await a result. */
  pendingCount: number;
  /** Points of the budget that are pending or measured. */
  budgetSpent: number;
  /** The inputs whose range has been narrowed, with `min` and `max` as they are now. */
  narrowed: Input[];
  /** What the pending and measured points cost, where sites have a cost. */
  costSpent?: number;
  /** The named subjects, in the order in which they first appeared. */
  subjects: Subject[];
  /** A purged experiment has no name and no spec. */
  state: ExperimentState;
  /** Who created it. */
  creator: string;
  /** Who imported it, when, and at which revision. Empty if it was created here. */
  origin: string;
}

/** Where one subject stands. */
export interface Subject {
  /** Its name. */
  name: string;
  /** The earliest recorded value of each covariate that has one. */
  covariates: NamedNumber[];
  /** Observations that count in the posterior. */
  observationCount: number;
  /** Points that await a result. */
  pendingCount: number;
  /** Points of its budget that are pending or measured. */
  budgetSpent: number;
  /** The date and time at which its clock reads 0, where there is one. */
  start: string;
}

/** A dose as it really is, or as it is proposed. What is left out stays as planned. */
export interface ToldDose {
  /** Who has it. */
  subject: string;
  /** The planned dose that it amends, such as `loading` or `daily:2`. Empty for an extra dose. */
  name: string;
  /** A number on the clock, or a date and time. */
  time?: Cell;
  /** How much. */
  amount?: number;
  /** The state that receives it; by default the one that the planned doses go into. */
  into: string;
  /** The length of an infusion; 0 for a bolus. */
  duration?: number;
  /** The interval of an extra series, or of the doses that led to a steady state. */
  every?: number;
  /** How many doses an extra series has. */
  count?: number;
  /** The same dose was given `every` so often for a long time before. */
  steadyState: boolean;
  /** The named dose was not given. */
  missed: boolean;
  /** The change holds for the rest of the named dose's series too. */
  onward: boolean;
}

/** A dose that the model counts as given. */
export interface DoseInUse {
  /** Who has it. */
  subject: string;
  /** Its name in the plan. Empty for an extra dose. */
  name: string;
  /** On the subject's clock. */
  time: number;
  /** The same as a date and time, where the clock has a start. */
  date: string;
  /** A number, or the plan's expression. */
  amount?: Cell;
  /** The state that receives it. */
  into: string;
  /** A number, or the plan's expression; 0 for a bolus. */
  duration?: Cell;
  /** The interval of the doses that led to a steady state; 0 if there is none. */
  steadyEvery: number;
  /** The record that told or last amended it; 0 if it is as planned. */
  record: number;
}

/** Something told of a subject that is not a reading: doses, covariates or the start of its clock. */
export interface Record {
  /** Counts from 1 within the experiment, apart from the observations. */
  id: number;
  /** Whom it is about. */
  subject: string;
  /** `dose`, `history`, `covariates` or `start`. */
  kind: string;
  /** What it says, for people. */
  description: string;
  /** It was voided, and no longer counts. */
  voided: boolean;
  /** Why it was voided. */
  reason: string;
}

/** The best plan that is complete by one deadline. */
export interface Outlook {
  /** On the subject's clock. */
  deadline: number;
  /** The same as a date and time, where the clock has a start. */
  date: string;
  /** The plan. None of it is handed out. */
  points: Point[];
  /** What it is worth, in the criterion's units. Unset if no point fits. */
  utility?: number;
  /** Its efficiency against the plan with no deadline, from 0 to 1. */
  efficiency?: number;
  /** What the experimenter should know, such as that the time limit cut the search short. */
  notes: string[];
}

/** A place to measure. */
export interface Point {
  /** Counts from 1 within the experiment; 0 for a point that is only planned. */
  id: number;
  /** The planned inputs, in the spec's order. */
  inputs: NamedNumber[];
  /** What has become of it. */
  state: PointState;
  /** The covariates that it was designed for, where they are not the defaults. */
  covariates: NamedNumber[];
  /** The moving sensor that goes there, counted from 1; 0 unless sensors travel. */
  sensor: number;
  /** Whom it is for, in a cohort. */
  subject: string;
  /** Its time as a date and time with an offset from UTC, where the clock has a start. */
  date: string;
  /** The subject's group in `design.groups`, counted from 1; 0 unless there are groups. */
  group: number;
  /** When it may be taken, where a `window` was asked for. */
  window?: Window;
  /** The ends of the window as dates and times, where the clock has a start. */
  windowDates: string[];
  /** The names that the table of candidates gives its site, by heading. */
  names: { [key: string]: string };
}

/** The answer to an ask. */
export interface Stage {
  /** The points handed out, earliest first under a clock, and by sensor where sensors travel. */
  points: Point[];
  /** No points, because the experiment is over. */
  done: boolean;
  /** No points, because results must come first. */
  waiting: boolean;
  /** Why it is done or waiting. */
  reason: string;
  /** The rest of the plan, under a clock. It changes as results arrive. */
  later: Point[];
  /** The search's own quick estimate of what `points` are worth, in the criterion's units. */
  utility?: number;
  /** Things that the experimenter should know. */
  notes: string[];
  /** Whether branch and bound proved that no design is better. Unset for other searches. */
  proved?: boolean;
  /** The most by which any design's utility can exceed this one's. Set along with `proved`. */
  gap?: number;
  /** What the points cost together, where sites have a cost. */
  cost?: number;
  /** The predicted relative standard error of each population parameter, in percent. */
  rse: NamedNumber[];
  /** The predicted shrinkage of each individual effect, in percent. */
  shrinkage: NamedNumber[];
  /** The Monte Carlo or quadrature error of `utility`. Unset where there is no estimate. */
  utilityError?: number;
}

/** What became of the rows that were told. */
export interface Receipt {
  /** The id of each stored observation, in order. */
  observations: number[];
  /** The points that the rows settled. */
  settled: number[];
  /** Rows without a response, by line or else by position from 1. */
  skippedRows: number[];
  /** Columns that the model does not use. */
  ignoredColumns: string[];
  /** Things that the experimenter should know, such as a surprising reading. */
  notes: string[];
  /** The id of each stored record of doses, covariates or a start, in order. */
  records: number[];
}

/** One stored reading. */
export interface Observation {
  /** Counts from 1 within the experiment. */
  id: number;
  /** The point that it settles; 0 for extra data. */
  point: number;
  /** The actual inputs, the covariates that it carries and the responses. */
  row?: Row;
  /** It was voided or corrected, and no longer counts. */
  voided: boolean;
  /** Why it was voided or corrected. */
  reason: string;
  /** The observation that this one corrects, or 0. */
  corrects: number;
}

/** The posterior of one quantity. */
export interface Summary {
  /** The quantity. */
  name: string;
  /** Posterior mean. */
  mean: number;
  /** Posterior standard deviation. */
  sd: number;
  /** The 2.5% quantile. */
  q025: number;
  /** The 50% quantile. */
  median: number;
  /** The 97.5% quantile. */
  q975: number;
}

/** How far the posterior can be trusted. */
export interface Diagnostics {
  /** `prior`, `particles` or `nuts`; for a field, `conjugate` or `mcmc`. */
  method: string;
  /** False if the sampler's own checks failed; the notes say which. */
  reliable: boolean;
  /** Roughly how many independent draws the summaries are worth. */
  effectiveDraws: number;
  /** The worst split R-hat, where NUTS was used. */
  rHat?: number;
  /** The log marginal likelihood, where it is known. */
  logEvidence?: number;
  /** Things that the experimenter should know, such as several modes. */
  notes: string[];
  /** How a field is represented: `exact`, `nystrom`, `haar` or `fourier`. */
  basis: string;
  /** The number of terms of its expansion. */
  rank?: number;
  /** The share of the process's variance that the expansion leaves out. */
  truncationError?: number;
  /** The share of the draws for which the differential equations could not be solved. */
  failedShare?: number;
}

/** What has been learned. */
export interface Posterior {
  /** The parameters, then each defined quantity that depends on them and on no input. */
  parameters: Summary[];
  /** How far it can be trusted. */
  diagnostics?: Diagnostics;
  /** Observations that it rests on. */
  observationCount: number;
}

/** What is expected at one place. */
export interface Prediction {
  /** The noise-free value. */
  value?: Summary;
  /** The 2.5% quantile of a new reading, noise included. Unset for a defined quantity. */
  readingQ025?: number;
  /** The 97.5% quantile of a new reading. */
  readingQ975?: number;
  /** The probability that the noise-free value lies in the request's `range`. */
  probability?: number;
}

/** A field's noise-free value at many places. */
export interface Map {
  /** The places: a column for each input. */
  inputs: Column[];
  /** The posterior mean at each. */
  mean: number[];
  /** The posterior standard deviation at each. */
  sd: number[];
  /** Those of the posterior behind it. */
  diagnostics?: Diagnostics;
}

/** A sensor that could go, once those before it in the list have gone. */
export interface Removal {
  /** Its inputs. */
  inputs: NamedNumber[];
  /** The utility that goes with it, in the criterion's units. */
  loss: number;
  /** The utility of the sensors that remain. */
  utility: number;
}

/** One thing that happened to an experiment. */
export interface Event {
  /** The change that it was part of. */
  revision: number;
  /** When. */
  time?: string;
  /** `asked`, `told`, `released`, `voided`, `corrected`, `narrowed`, `struck` (a record was voided), `archived`, `reopened` or `purged`. */
  kind: string;
  /** What happened and why, for people. */
  description: string;
  /** Who did it: the name on their token, or `local`. */
  actor: string;
  /** The releases of nextpoint and of its numerical libraries that the server had. */
  version: string;
  /** The seed behind a stage. Unset for other events. */
  seed?: string;
  /** The hash of the change, which covers all those before it. */
  hash: string;
}

/** How a search runs. Every key has a default, and one that the search does not use is refused. */
export interface SearchSettings {
  /** Steps of `sgd`, `muller` and `amzal`; sweeps of `ace`; stages of `gillespie_boys` and `insh`. */
  iterations?: number;
  /** Starting designs of `sgd` and `ace`; chains of `muller`. */
  restarts?: number;
  /** Draws behind each estimate of a utility. */
  draws?: number;
  /** The most rounds of point exchange, the second phase of `ace`, that follow the search. */
  exchanges?: number;
  /** The update of `sgd`: `adam` (the default), `momentum` or `plain`. */
  step?: string;
  /** The first step of `sgd`, as a share of each input's range. */
  learningRate?: number;
  /** Its last learning rate over its first. */
  decay?: number;
  /** The weight of the past in its mean gradient. */
  momentum?: number;
  /** The weight of the past in Adam's mean squared gradient. */
  squareMomentum?: number;
  /** In place of projection: the utility lost for each unit by which a limit or a gap is broken. */
  penalty?: number;
  /** `additive` (the default) or `multiplicative`. */
  penaltyForm?: string;
  /** The values of a coordinate to which `ace` fits its emulator. */
  emulatorPoints?: number;
  /** Draws behind the acceptance test of a coordinate or point exchange. */
  testDraws?: number;
  /** The last power to which `muller` and `amzal` raise the utility. */
  power?: number;
  /** One sd for every coordinate's random walk, as a share of its range; by default a mixture. */
  proposalSd?: number;
  /** Whether a cheap surrogate screens the proposals of `muller`. */
  delayedAcceptance?: boolean;
  /** Designs in each stage of `amzal`, `gillespie_boys` and `insh`. */
  particles?: number;
  /** The designs that survive each stage of `insh`. */
  survivors?: number;
  /** Steps along each coordinate in the grid of `gillespie_boys`. */
  grid?: number;
  /** Searches only `geometric` or `beta` schedules, which have two parameters. */
  schedule?: string;
  /** How many times a regression tree narrows the designs before the search. */
  trees?: number;
  /** The designs to which each tree is fitted. */
  treeDesigns?: number;
  /** The share of them whose region each tree keeps. */
  treeShare?: number;
}

/** Asks for a new experiment. */
export interface CreateExperimentRequest {
  /** Makes a retry count once. */
  requestId: string;
  /** As a message. */
  spec?: Spec;
  /** As the text of a YAML or JSON file. Tables must be inline: the server opens no path. */
  text?: string;
}

/** The new experiment. */
export interface CreateExperimentResponse {
  /** Where it stands. */
  experiment?: Experiment;
}

/** Names an experiment. */
export interface GetExperimentRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Gives only what a list does. That works even if the model cannot be built on this server. */
  brief: boolean;
}

/** The experiment. */
export interface GetExperimentResponse {
  /** Where it stands. */
  experiment?: Experiment;
}

/** Asks for the project's experiments. */
export interface ListExperimentsRequest {
  /** Includes those that are archived or purged. */
  includeArchived: boolean;
  /** Reverses the order. */
  newestFirst: boolean;
  /** The most entries on the page. */
  pageSize: number;
  /** From the page before. */
  pageToken: string;
}

/** The experiments. */
export interface ListExperimentsResponse {
  /** Oldest first. */
  experiments: Experiment[];
  /** Empty on the last page. */
  nextPageToken: string;
}

/** What an ask may say. */
export interface AskOptions {
  /** How many points; the spec's `batch` by default. */
  count?: number;
  /** The time on the experiment's clock. No point comes before it. */
  now?: number;
  /** The covariates that will hold at the new points, where they are not the defaults. */
  covariates: NamedNumber[];
  /** Whom the points are for; several get one schedule. By default, the latest cohort. */
  subjects: string[];
  /** Starts a cohort of new subjects, as `design.subjects` or `design.groups` describes it. */
  newCohort: boolean;
  /** In place of `now`: a date and time. */
  nowDate: string;
  /** In place of `design.deadline`, for this ask: a number on the clock, or a date and time. */
  deadline?: Cell;
  /** In place of `design.window`, for this ask. */
  window?: number;
}

/** Asks for points. */
export interface AskRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Makes a retry count once. */
  requestId: string;
  /** Count, time and covariates. */
  options?: AskOptions;
}

/** The points. */
export interface AskResponse {
  /** The next stage. */
  stage?: Stage;
}

/** Reports readings. */
export interface TellRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Makes a retry count once. */
  requestId: string;
  /** Actual inputs, covariates, responses and, in the cell `point`, the point that is settled. A cohort's rows have a `subject`. Rows may also be the records of a NONMEM data set. */
  rows: Row[];
  /** Doses that were late, missed, changed or extra. */
  doses: ToldDose[];
}

/** What was stored. */
export interface TellResponse {
  /** What became of the rows. */
  receipt?: Receipt;
}

/** Reports readings and asks for points. */
export interface StepRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Makes a retry count once. */
  requestId: string;
  /** As for Tell; may be empty. */
  rows: Row[];
  /** As for Ask. */
  options?: AskOptions;
  /** As for Tell. */
  doses: ToldDose[];
}

/** What was stored, and the points. */
export interface StepResponse {
  /** What became of the rows. */
  receipt?: Receipt;
  /** The next stage. */
  stage?: Stage;
}

/** Gives up pending points. */
export interface ReleasePointsRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Makes a retry count once. */
  requestId: string;
  /** The ids of pending points. */
  points: number[];
  /** Withdrawn, failed or unreachable. */
  state: PointState;
  /** Why, for the history. */
  reason: string;
}

/** The points are released. */
export interface ReleasePointsResponse {
}

/** Voids an observation. */
export interface VoidObservationRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Makes a retry count once. */
  requestId: string;
  /** The observation's id. */
  observation: number;
  /** Why. Required. */
  reason: string;
}

/** The observation is void. */
export interface VoidObservationResponse {
}

/** Corrects an observation. */
export interface CorrectObservationRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Makes a retry count once. */
  requestId: string;
  /** The observation's id. */
  observation: number;
  /** The cells that change. The others keep their values. */
  row?: Row;
  /** Why. Required. */
  reason: string;
}

/** The replacement. */
export interface CorrectObservationResponse {
  /** Has the id of the new observation. */
  receipt?: Receipt;
}

/** Sets the range of an input. */
export interface NarrowInputRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Makes a retry count once. */
  requestId: string;
  /** The input's name. */
  input: string;
  /** The new range. An end that is left out stays as it is. */
  range?: Window;
  /** Why, for the history. */
  reason: string;
}

/** The range is set. */
export interface NarrowInputResponse {
  /** Names any pending points that lie outside the new range. */
  notes: string[];
}

/** Asks for points that were handed out. */
export interface ListPointsRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Leaves out the points that are not pending. */
  pendingOnly: boolean;
  /** Leaves out the points of other subjects. */
  subject: string;
  /** The most entries on the page. */
  pageSize: number;
  /** From the page before. */
  pageToken: string;
}

/** The points. */
export interface ListPointsResponse {
  /** In order of id. */
  points: Point[];
  /** Empty on the last page. */
  nextPageToken: string;
}

/** Asks for observations. */
export interface ListObservationsRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Includes those that were voided or corrected. */
  includeVoided: boolean;
  /** Leaves out the observations of other subjects. */
  subject: string;
  /** The most entries on the page. */
  pageSize: number;
  /** From the page before. */
  pageToken: string;
}

/** The observations. */
export interface ListObservationsResponse {
  /** In order of id. */
  observations: Observation[];
  /** Empty on the last page. */
  nextPageToken: string;
}

/** Asks for the history. */
export interface ListEventsRequest {
  /** The experiment's id. */
  experimentId: string;
  /** The most changes on the page. */
  pageSize: number;
  /** From the page before. */
  pageToken: string;
}

/** The history. */
export interface ListEventsResponse {
  /** Oldest first. */
  events: Event[];
  /** Empty on the last page. */
  nextPageToken: string;
}

/** Asks what has been learned. */
export interface GetPosteriorRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Summarises this subject's own quantities, in place of the population's. */
  subject: string;
  /** Rebuilds the posterior as it was just after this revision; 0 is the prior. */
  revision?: number;
}

/** What has been learned. */
export interface GetPosteriorResponse {
  /** Summaries and diagnostics. */
  posterior?: Posterior;
}

/** Asks for predictions. */
export interface PredictRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Inputs, and any covariates that are not the defaults. */
  rows: Row[];
  /** A response or a defined quantity; the first response by default. */
  response: string;
  /** Undoes a field's transform. */
  originalScale: boolean;
  /** Whom to predict for, unless a row has its own `subject`; in a cohort, a new subject by default. */
  subject: string;
  /** Changes to the doses, for this prediction alone. */
  doses: ToldDose[];
  /** The doses in use from this time on are left out, so that `doses` take their place. */
  replaceFrom?: Cell;
  /** Asks for the probability of this range. An end that is left out is open. */
  range?: Window;
}

/** The predictions. */
export interface PredictResponse {
  /** One for each row. */
  predictions: Prediction[];
  /** Those of the posterior behind them. */
  diagnostics?: Diagnostics;
}

/** Asks for a map of the candidates, or else of a grid over the region. */
export interface GetMapRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Values along each input; by default its own grid, or about 10,000 places in all. */
  grid?: number;
  /** Inputs that are held at one value, and covariates that are not the defaults. */
  at: NamedNumber[];
  /** Undoes the field's transform. */
  originalScale: boolean;
}

/** The map. */
export interface GetMapResponse {
  /** The places, with a mean and a standard deviation for each. */
  map?: Map;
}

/** Asks which sensors could go. */
export interface ListRemovalsRequest {
  /** The experiment's id. */
  experimentId: string;
  /** How many are to go; 1 by default. */
  count?: number;
  /** The network; by default every site that is existing, measured or pending. */
  sensors: Row[];
}

/** The sensors that could go. */
export interface ListRemovalsResponse {
  /** In the order in which to remove them. */
  removals: Removal[];
}

/** Asks for the doses in use. */
export interface ListDosesRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Leaves out the doses of other subjects. */
  subject: string;
  /** The most entries on the page. */
  pageSize: number;
  /** From the page before. */
  pageToken: string;
}

/** The doses in use. */
export interface ListDosesResponse {
  /** By subject, then by time. */
  doses: DoseInUse[];
  /** Empty on the last page. */
  nextPageToken: string;
}

/** Asks for records. */
export interface ListRecordsRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Includes those that were voided. */
  includeVoided: boolean;
  /** Leaves out the records of other subjects. */
  subject: string;
  /** The most entries on the page. */
  pageSize: number;
  /** From the page before. */
  pageToken: string;
}

/** The records. */
export interface ListRecordsResponse {
  /** In order of id. */
  records: Record[];
  /** Empty on the last page. */
  nextPageToken: string;
}

/** Voids a record. */
export interface VoidRecordRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Makes a retry count once. */
  requestId: string;
  /** The record's id. */
  record: number;
  /** Why. Required. */
  reason: string;
}

/** The record is void. */
export interface VoidRecordResponse {
}

/** Asks for a NONMEM data set. */
export interface GetDataSetRequest {
  /** The experiment's id. */
  experimentId: string;
  /** The most entries on the page. */
  pageSize: number;
  /** From the page before. */
  pageToken: string;
}

/** A NONMEM data set. */
export interface GetDataSetResponse {
  /** The headings, in order. Only the first page has them. */
  columns: string[];
  /** The records, in the order in which NONMEM must read them. */
  rows: Row[];
  /** Empty on the last page. */
  nextPageToken: string;
}

/** Asks what waiting longer would gain. */
export interface ListOutlooksRequest {
  /** The experiment's id. */
  experimentId: string;
  /** As for Ask. Its `deadline` must be unset. */
  options?: AskOptions;
  /** Numbers on the clock, or dates and times; by default a few up to the end of the clock's range. */
  deadlines: Cell[];
}

/** What waiting longer would gain. */
export interface ListOutlooksResponse {
  /** Earliest deadline first. */
  outlooks: Outlook[];
}

/** An experiment file. Order matters, so named things are repeated entries in file order. */
export interface Spec {
  /** A label for people. */
  name: string;
  /** The same seed, spec and history give the same answers on one machine. */
  seed: string;
  /** What the designer chooses. */
  inputs: Input[];
  /** The allowed points. Columns that are not inputs are covariates of those points. */
  candidates: Row[];
  /** Values that are known but not chosen, with their defaults. */
  covariates: NamedNumber[];
  /** The unknowns and their priors, such as `lognormal(log(20), 0.3)`. */
  parameters: Formula[];
  /** Named expressions, in any order. */
  define: Formula[];
  /** The distribution of each thing that is measured. */
  responses: Formula[];
  /** How points are chosen. */
  design?: Design;
  /** A Gaussian-process model, in place of `parameters` and `responses`. */
  field?: Field;
  /** New points lie inside one of these, edges included. */
  region: Polygon[];
  /** Where no new point may be. */
  forbidden?: Forbidden;
  /** A field's sensors that are in place already. Each counts like a pending point until it is read. */
  existing: Row[];
  /** The candidates by column, in place of `candidates`: the form for long tables. */
  candidateColumns: Column[];
  /** The distribution of each quantity that is drawn once for each subject. */
  individual: Formula[];
  /** Between the individual effects. Those that are not listed are independent. */
  correlations: Correlation[];
  /** States that are integrated over the clock input from 0. */
  odes: Ode[];
  /** The planned doses. They count as given until one is told otherwise. */
  doses: Dose[];
  /** The lower limit of quantification of a response. Values below it are censored. */
  lloq: NamedNumber[];
  /** The upper limit of quantification of a response. Values above it are censored. */
  uloq: NamedNumber[];
  /** The name of an installed model in Python, which supplies `parameters` and `responses`. */
  model: string;
  /** Set by the server, along with the formulas that stand for that model. */
  modelRecord?: ModelRecord;
}

/** The correlation of two individual effects, on the scale on which they are normal. */
export interface Correlation {
  /** Two names from `individual`. */
  between: string[];
  /** A number, or an expression in the parameters. */
  value: string;
}

/** One state of a system of ordinary differential equations. */
export interface Ode {
  /** The name that formulas and doses use. */
  name: string;
  /** Its derivative with respect to the clock. */
  rate: string;
  /** Its value at time 0; 0 by default. */
  initial: string;
}

/** A planned dose, or a series of them. Text is a number or an expression. */
export interface Dose {
  /** What a told dose calls it; by default its position in the list, from 1. */
  name: string;
  /** When it is given, or the first of the series. */
  time?: number;
  /** How much. */
  amount: string;
  /** The state that receives it. */
  into: string;
  /** The length of an infusion; a bolus by default. */
  duration: string;
  /** The interval of a series, or of the doses that led to a steady state. */
  every?: number;
  /** How many doses the series has. */
  count?: number;
  /** The same dose has been given `every` so often for a long time before `time`. */
  steadyState: boolean;
  /** The delay before it starts to arrive. */
  lag: string;
  /** The share that arrives; 1 by default. */
  fraction: string;
}

/** Subjects of a cohort who share a schedule. */
export interface Group {
  /** How many. */
  subjects: number;
  /** Their covariates, where they are not the defaults. */
  covariates: NamedNumber[];
}

/** Trend regressors plus a Gaussian process. Text is a number, an expression or a prior. */
export interface Field {
  /** The name of what is measured. */
  response: string;
  /** `squared_exponential`, `matern12`, `matern32` or `matern52`. */
  kernel: string;
  /** One length for all inputs, or one for each, in their order. */
  length: string[];
  /** The standard deviation of the process. */
  sd: string;
  /** That of a reading's noise. An expression in covariates gives each reading its own. */
  noiseSd: string;
  /** The regressors: expressions in the inputs and covariates. */
  trend: string[];
  /** The prior mean of the coefficients: one for all, or one for each; 0 by default. */
  trendMean: string[];
  /** Their prior standard deviation: one for all, or one for each. */
  trendSd: string[];
  /** `log` models the logarithm of the response. */
  transform: string;
  /** The rows of a covariance matrix, in place of a kernel. The one input is `site`, counted from 0. */
  covariance: Numbers[];
  /** `inverse_gamma(a, b)`: one unknown that multiplies every variance. */
  varianceScale: string;
  /** `auto` (the default), `nystrom`, `haar`, `fourier` or `exact`. */
  basis: string;
  /** The number of terms of the expansion; chosen automatically by default. */
  rank?: number;
}

/** One row of a matrix. */
export interface Numbers {
  /** The entries. */
  values: number[];
}

/** One column of a table of numbers. */
export interface Column {
  /** Its heading. */
  name: string;
  /** From the top. NaN is an empty cell. */
  values: number[];
  /** In place of the values, its first cell that is not a number. A column in use must have none. */
  fault: string;
  /** Its cells, where they are text and no two are alike: the names of the candidates. */
  names: string[];
}

/** An area, in longitude and latitude if inputs are marked so, else in the first two that are no clock. */
export interface Polygon {
  /** The outline, then any holes. Each lists its corners as x, y, x, y and so on. */
  rings: Numbers[];
}

/** Places that are ruled out. */
export interface Forbidden {
  /** Single sites, by their inputs. */
  sites: Row[];
  /** Areas, edges included. */
  areas: Polygon[];
}

/** One thing that the designer chooses, and the values that it may take. */
export interface Input {
  /** The name used in formulas and rows. */
  name: string;
  /** The least value. Required unless `values` or candidates supply it. */
  min?: number;
  /** The greatest value. Required unless `values` or candidates supply it. */
  max?: number;
  /** Allows only this many evenly spaced values, ends included. */
  grid?: number;
  /** Allows only `min` plus whole multiples of this. */
  step?: number;
  /** Allows only these values. */
  values: number[];
  /** Allows only values inside one of these. */
  windows: Window[];
  /** The least distance between any two points of the experiment. */
  minGap?: number;
  /** A label for people; nothing is converted. */
  unit: string;
  /** Marks the input that is time, which only moves forward. */
  clock: boolean;
  /** Marks the input that is degrees east. Lengths, gaps and travel are then in metres. */
  longitude: boolean;
  /** Marks the input that is degrees north. */
  latitude: boolean;
  /** The date and time at which the clock reads 0, such as `2027-03-26 08:00`. It needs a `unit`. */
  start: string;
  /** Where dates and times of day are read, such as `Europe/London`. */
  timeZone: string;
  /** When samples can be taken, such as `Mon-Fri 08:00-17:00`. Always, by default. */
  hours: string[];
}

/** A closed interval. */
export interface Window {
  /** The lower end. */
  min?: number;
  /** The upper end. */
  max?: number;
}

/** A name with an expression or a distribution. The text is parsed, never executed. */
export interface Formula {
  /** The name that other formulas use. */
  name: string;
  /** The formula. */
  text: string;
}

/** A name with a number. */
export interface NamedNumber {
  /** The name. */
  name: string;
  /** The number. */
  value: number;
}

/** How points are chosen. */
export interface Design {
  /** What a design is worth; by default `information`, or `entropy` for a field. */
  criterion: string;
  /** How a design is found; `auto` by default. */
  search: string;
  /** Points in each stage; 1 by default. */
  batch?: number;
  /** Points in all; no limit by default. */
  budget?: number;
  /** The parameters or defined quantities to learn; every parameter by default. */
  targets: string[];
  /** Designs for these parameter values alone. */
  at: NamedNumber[];
  /** Whether a point may be used again; by default true for formulas and false for fields. */
  repeats?: boolean;
  /** Added to the `now` of each request. */
  leadTime: number;
  /** When the experiment is done. */
  stop?: Stop;
  /** Seconds that one search may take; 60 by default. */
  timeLimit?: number;
  /** The places whose variance counts in a field; all the candidates or the whole region by default. */
  over: Row[];
  /** The rows of the weight matrix of `a_optimal`. */
  weights: Numbers[];
  /** What a site of a field costs: an expression in the inputs and covariates. */
  cost: string;
  /** What the pending and measured points may cost in all. */
  costBudget?: number;
  /** How far each of the `batch` moving sensors may go from one stage to the next. */
  travel?: number;
  /** Where they begin: one row for all, or one for each. Anywhere by default. */
  start: Row[];
  /** How many new subjects share one schedule; 1 by default. */
  subjects?: number;
  /** In place of `subjects`: groups of new subjects, each with a schedule of its own. */
  groups: Group[];
  /** The form of a population's Fisher information: `block` (the default) or `full`. */
  information: string;
  /** No point comes later than this on the clock. */
  deadline?: number;
  /** Gives each point a window in time that keeps this efficiency, between 0 and 1. */
  window?: number;
  /** How the criterion is computed. */
  criterionSettings?: CriterionSettings;
  /** How the search runs. */
  searchSettings?: SearchSettings;
}

/** The experiment is done when any one of these rules holds. */
export interface Stop {
  /** Every named quantity has a posterior sd of at most its bound. */
  sd: NamedNumber[];
  /** Every named quantity has a posterior sd of at most its bound times its absolute mean. */
  relativeSd: NamedNumber[];
  /** The next stage is worth less than this. */
  gain?: number;
  /** A field's posterior sd is at most this everywhere. */
  maxSd?: number;
}

/** One line of a table: a reading, a candidate or a place to predict at. */
export interface Row {
  /** The cells, by column name. */
  cells: { [key: string]: Cell };
  /** The line of the file that the row came from. Messages name it in place of the row's position. */
  line: number;
}

/** One value of a row. A cell with no content is empty. */
export interface Cell {
  /** A number. */
  number?: number;
  /** A number as text, a censored value such as `<0.5` or `>90`, or `NA`. */
  text?: string;
}

/** What a plot shows. */
export type PlotKind =
  | "PLOT_KIND_UNSPECIFIED"
  | "PLOT_KIND_FIT"
  | "PLOT_KIND_UTILITY"
  | "PLOT_KIND_PROGRESS"
  | "PLOT_KIND_PARAMETER"
  | "PLOT_KIND_SUBJECT";

/** How a series is drawn. */
export type Mark =
  | "MARK_UNSPECIFIED"
  | "MARK_LINE"
  | "MARK_BAND"
  | "MARK_DOTS"
  | "MARK_RULES"
  | "MARK_CELLS"
  | "MARK_BARS";

/** What a table lists. */
export type TableKind =
  | "TABLE_KIND_UNSPECIFIED"
  | "TABLE_KIND_ESTIMATES"
  | "TABLE_KIND_DIAGNOSTICS"
  | "TABLE_KIND_PENDING"
  | "TABLE_KIND_OBSERVATIONS"
  | "TABLE_KIND_SUBJECTS"
  | "TABLE_KIND_DOSES"
  | "TABLE_KIND_RECORDS"
  | "TABLE_KIND_MODEL"
  | "TABLE_KIND_HISTORY";

/** Names an experiment. */
export interface GetOverviewRequest {
  /** The experiment's id. */
  experimentId: string;
}

/** Where an experiment stands. Its size does not grow with the experiment's. */
export interface GetOverviewResponse {
  /** The spec's name. */
  name: string;
  /** How many changes it has had. */
  revision: number;
  /** `formula`, `field` or `cohort`. */
  kind: string;
  /** The counts of results, pending points, budget and subjects, for people. */
  facts: string[];
  /** The inputs, with their `name`, `unit` and `clock` alone. */
  inputs: Input[];
  /** The names of what is measured. */
  responses: string[];
  /** The covariates, with their defaults or one patient's latest values. NaN if candidates give them. */
  covariates: NamedNumber[];
  /** The first 100 pending points, in order of id. */
  pending: Point[];
  /** Points that await a result. */
  pendingCount: number;
  /** The tables that it has. */
  tables: TableKind[];
  /** How many named subjects it has. */
  subjectCount: number;
  /** It takes no changes until it is reopened. */
  archived: boolean;
  /** For each of `pending`, the name that the candidates give its site, if any. */
  pendingSites: string[];
}

/** Asks for plots. */
export interface GetPlotsRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Which; all by default. */
  kinds: PlotKind[];
  /** Subjects are plotted 12 at a time. This many are skipped first. */
  skipSubjects: number;
  /** Gives each plot's drawing too. */
  drawn: boolean;
  /** For a display that follows an experiment: the server may answer with older or unfinished plots, so that drawing takes little of its time. */
  paced: boolean;
}

/** The plots. */
export interface GetPlotsResponse {
  /** In the order of their kinds. */
  plots: Plot[];
  /** The change that they show. */
  revision: number;
  /** Set if the plots are older or unfinished: ask again after this many seconds. */
  retrySeconds?: number;
}

/** One picture. */
export interface Plot {
  /** What it shows. */
  kind: PlotKind;
  /** Its heading. */
  title: string;
  /** How to read it, or why it has no series. */
  caption: string;
  /** The horizontal axis. */
  x?: PlotAxis;
  /** The vertical axis. */
  y?: PlotAxis;
  /** From back to front. */
  series: Series[];
  /** For a map: the length of a unit of y over that of a unit of x. 0 if they are unrelated. */
  aspect: number;
  /** Its drawing, as an SVG element whose classes the page's style sheet colours. */
  svg: string;
}

/** One axis of a plot. */
export interface PlotAxis {
  /** The quantity and its unit. */
  label: string;
  /** The least value shown. */
  min: number;
  /** The greatest value shown. */
  max: number;
  /** Whether it is logarithmic. */
  log: boolean;
  /** Whether only whole numbers make sense on it. */
  whole: boolean;
}

/** One line, band or set of points. */
export interface Series {
  /** What the legend calls it. */
  name: string;
  /** How it is drawn. */
  mark: Mark;
  /** What it stands for, which chooses its colour, such as `posterior`, `observed` or `next`. */
  style: string;
  /** Horizontal positions. */
  x: number[];
  /** Vertical positions. */
  y: number[];
  /** Lower edges. */
  low: number[];
  /** Upper edges. */
  high: number[];
  /** What is coloured. */
  values: number[];
  /** What each dot is, such as `observation 7`. */
  labels: string[];
}

/** Asks for part of a table. */
export interface GetTableRequest {
  /** The experiment's id. */
  experimentId: string;
  /** Which table. */
  kind: TableKind;
  /** How many rows to skip. */
  skip: number;
  /** How many rows to give; 50 by default, and 1,000 at most. */
  count?: number;
  /** As for GetPlots. */
  paced: boolean;
}

/** The table. */
export interface GetTableResponse {
  /** The rows that were asked for. */
  table?: Table;
  /** Set if they are older: ask again after this many seconds. */
  retrySeconds?: number;
}

/** Text in rows and columns. */
export interface Table {
  /** Its heading. */
  title: string;
  /** The headings of its columns. */
  columns: string[];
  /** Some of its rows. */
  rows: TableRow[];
  /** How many rows the whole table has. */
  total: number;
  /** Things that the experimenter should know. */
  notes: string[];
}

/** One row of a table. */
export interface TableRow {
  /** One for each column. */
  cells: string[];
  /** The id of the observation, record or point that it shows; else 0. */
  id: number;
  /** It no longer counts. */
  voided: boolean;
}

/** Asks for draws. */
export interface GetDrawsRequest {
  /** The experiment's id. */
  experimentId: string;
  /** How many; 2,000 by default. */
  count?: number;
}

/** Joint draws: the values at one position in all the columns belong together. They are resampled from weighted ones and are in no chain's order, so only `diagnostics` says what they are worth. */
export interface GetDrawsResponse {
  /** The quantities that `GetPosterior` summarises. */
  posterior: Column[];
  /** The same under the prior. */
  prior: Column[];
  /** In a cohort: each subject's own quantities, jointly with `posterior`. */
  subjects: SubjectDraws[];
  /** How far they can be trusted. */
  diagnostics?: Diagnostics;
  /** The change that they rest on. */
  revision: number;
}

/** The draws of one subject. */
export interface SubjectDraws {
  /** Its name. */
  subject: string;
  /** Its own quantities. */
  posterior: Column[];
}

/** Asks for a report. */
export interface GetReportRequest {
  /** The experiment's id. */
  experimentId: string;
}

/** The report. */
export interface GetReportResponse {
  /** A whole document, with no script and no link to anything outside it. */
  html: string;
}

/** Asks for the examples. */
export interface ListExamplesRequest {
}

/** The examples. */
export interface ListExamplesResponse {
  /** By name. */
  examples: Example[];
}

/** An experiment file to start from. */
export interface Example {
  /** What `nextpoint init` calls it. */
  name: string;
  /** What it is about. */
  description: string;
  /** The file. */
  text: string;
}

/** A file that a person chose. */
export interface Upload {
  /** Its name, with no folder. */
  name: string;
  /** Its bytes. */
  content: Uint8Array;
}

/** Asks for the rows of a table file. */
export interface ReadTableRequest {
  /** The file. */
  file?: Upload;
}

/** The rows. */
export interface ReadTableResponse {
  /** Each with its line. */
  rows: Row[];
}

/** Asks for the spec in some files. */
export interface ReadSpecRequest {
  /** The experiment file. */
  file?: Upload;
  /** The tables and areas that it names. The server opens no path. */
  attachments: Upload[];
}

/** The spec. */
export interface ReadSpecResponse {
  /** With its tables inline. */
  spec?: Spec;
}

/** Every method of the API. */
export interface Client {
  /** Says whom the server takes the caller for. */
  getCaller(request: Given<GetCallerRequest>, signal?: AbortSignal): Promise<GetCallerResponse>;
  /** Starts an Ask and returns at once. Sent again, it starts nothing new. */
  startAsk(request: Given<StartAskRequest>, signal?: AbortSignal): Promise<StartAskResponse>;
  /** Says where an operation stands. */
  getOperation(request: Given<GetOperationRequest>, signal?: AbortSignal): Promise<GetOperationResponse>;
  /** Lists an experiment's operations, oldest first. */
  listOperations(request: Given<ListOperationsRequest>, signal?: AbortSignal): Promise<ListOperationsResponse>;
  /** Sends the operation at once, when it changes, and at least every 5 s, while it runs. */
  watchOperation(request: Given<WatchOperationRequest>, signal?: AbortSignal): AsyncGenerator<WatchOperationResponse>;
  /** Starts an interrupted operation again, and leaves any other as it is. */
  resumeOperation(request: Given<ResumeOperationRequest>, signal?: AbortSignal): Promise<ResumeOperationResponse>;
  /** Stops an operation, unless it has finished. The reply's state says which happened. */
  cancelOperation(request: Given<CancelOperationRequest>, signal?: AbortSignal): Promise<CancelOperationResponse>;
  /** Sends a message at once, when anything changes, and at least every 5 s. It ends with UNAVAILABLE when the server stops: call again with the last revision, and nothing is missed. */
  watchExperiment(request: Given<WatchExperimentRequest>, signal?: AbortSignal): AsyncGenerator<WatchExperimentResponse>;
  /** Recomputes the hash chain from what the database holds. */
  verifyExperiment(request: Given<VerifyExperimentRequest>, signal?: AbortSignal): Promise<VerifyExperimentResponse>;
  /** Gives the spec and the whole history as JSON Lines, in pages. */
  exportExperiment(request: Given<ExportExperimentRequest>, signal?: AbortSignal): Promise<ExportExperimentResponse>;
  /** Checks an export, and stores it as an experiment of the caller's project. */
  importExperiment(request: Given<ImportExperimentRequest>, signal?: AbortSignal): Promise<ImportExperimentResponse>;
  /** Closes an experiment to changes and takes it off the list, or undoes that. */
  archiveExperiment(request: Given<ArchiveExperimentRequest>, signal?: AbortSignal): Promise<ArchiveExperimentResponse>;
  /** Deletes a subject's data for good. The fact stays on record. */
  purgeSubject(request: Given<PurgeSubjectRequest>, signal?: AbortSignal): Promise<PurgeSubjectResponse>;
  /** Deletes an experiment's spec and data for good. The fact stays on record. */
  purgeExperiment(request: Given<PurgeExperimentRequest>, signal?: AbortSignal): Promise<PurgeExperimentResponse>;
  /** Checks a spec and stores it as a new experiment. */
  createExperiment(request: Given<CreateExperimentRequest>, signal?: AbortSignal): Promise<CreateExperimentResponse>;
  /** Says where an experiment stands. */
  getExperiment(request: Given<GetExperimentRequest>, signal?: AbortSignal): Promise<GetExperimentResponse>;
  /** Lists the experiments, oldest first. */
  listExperiments(request: Given<ListExperimentsRequest>, signal?: AbortSignal): Promise<ListExperimentsResponse>;
  /** Hands out new points, taking the pending ones into account. */
  ask(request: Given<AskRequest>, signal?: AbortSignal): Promise<AskResponse>;
  /** Stores readings and updates the posterior. */
  tell(request: Given<TellRequest>, signal?: AbortSignal): Promise<TellResponse>;
  /** Tells and then asks, as one change. */
  step(request: Given<StepRequest>, signal?: AbortSignal): Promise<StepResponse>;
  /** Takes points off the pending list, which frees their budget and the clock. */
  releasePoints(request: Given<ReleasePointsRequest>, signal?: AbortSignal): Promise<ReleasePointsResponse>;
  /** Stops an observation from counting. The history keeps it. */
  voidObservation(request: Given<VoidObservationRequest>, signal?: AbortSignal): Promise<VoidObservationResponse>;
  /** Replaces an observation. The history keeps both. */
  correctObservation(request: Given<CorrectObservationRequest>, signal?: AbortSignal): Promise<CorrectObservationResponse>;
  /** Sets the range of an input for new points, within the spec's range. */
  narrowInput(request: Given<NarrowInputRequest>, signal?: AbortSignal): Promise<NarrowInputResponse>;
  /** Lists the points that were handed out. */
  listPoints(request: Given<ListPointsRequest>, signal?: AbortSignal): Promise<ListPointsResponse>;
  /** Lists the observations. */
  listObservations(request: Given<ListObservationsRequest>, signal?: AbortSignal): Promise<ListObservationsResponse>;
  /** Lists all that has happened, in order. */
  listEvents(request: Given<ListEventsRequest>, signal?: AbortSignal): Promise<ListEventsResponse>;
  /** Summarises the posterior. */
  getPosterior(request: Given<GetPosteriorRequest>, signal?: AbortSignal): Promise<GetPosteriorResponse>;
  /** Predicts a response or a defined quantity. */
  predict(request: Given<PredictRequest>, signal?: AbortSignal): Promise<PredictResponse>;
  /** Maps a field's mean and standard deviation. */
  getMap(request: Given<GetMapRequest>, signal?: AbortSignal): Promise<GetMapResponse>;
  /** Says which of a field's sensors could go at least loss. It changes nothing. */
  listRemovals(request: Given<ListRemovalsRequest>, signal?: AbortSignal): Promise<ListRemovalsResponse>;
  /** Lists the doses that the model counts as given. */
  listDoses(request: Given<ListDosesRequest>, signal?: AbortSignal): Promise<ListDosesResponse>;
  /** Lists what was told of doses, covariates and starts. */
  listRecords(request: Given<ListRecordsRequest>, signal?: AbortSignal): Promise<ListRecordsResponse>;
  /** Stops a record from counting. The history keeps it. */
  voidRecord(request: Given<VoidRecordRequest>, signal?: AbortSignal): Promise<VoidRecordResponse>;
  /** Gives the doses, covariates and observations as the rows of a NONMEM data set. */
  getDataSet(request: Given<GetDataSetRequest>, signal?: AbortSignal): Promise<GetDataSetResponse>;
  /** Says what the rest of the budget is worth by each of several deadlines. It changes nothing. */
  listOutlooks(request: Given<ListOutlooksRequest>, signal?: AbortSignal): Promise<ListOutlooksResponse>;
  /** Says what a person needs in order to run an experiment by hand. */
  getOverview(request: Given<GetOverviewRequest>, signal?: AbortSignal): Promise<GetOverviewResponse>;
  /** Gives the data of the plots, and if asked their drawings. */
  getPlots(request: Given<GetPlotsRequest>, signal?: AbortSignal): Promise<GetPlotsResponse>;
  /** Gives part of a table, in words and numbers for people. */
  getTable(request: Given<GetTableRequest>, signal?: AbortSignal): Promise<GetTableResponse>;
  /** Gives equally weighted draws from the posterior. */
  getDraws(request: Given<GetDrawsRequest>, signal?: AbortSignal): Promise<GetDrawsResponse>;
  /** Gives one self-contained HTML file with the model, plots, diagnostics and history. */
  getReport(request: Given<GetReportRequest>, signal?: AbortSignal): Promise<GetReportResponse>;
  /** Lists the example experiment files. */
  listExamples(request: Given<ListExamplesRequest>, signal?: AbortSignal): Promise<ListExamplesResponse>;
  /** Reads the bytes of a CSV, TSV or Excel file as rows to tell. */
  readTable(request: Given<ReadTableRequest>, signal?: AbortSignal): Promise<ReadTableResponse>;
  /** Reads an experiment file, with the files that it names, as a spec to create. */
  readSpec(request: Given<ReadSpecRequest>, signal?: AbortSignal): Promise<ReadSpecResponse>;
}

export const ROUTES: { [name in keyof Client]: Route } = {
  getCaller: { path: "nextpoint.v1.AccessService/GetCaller", reply: "GetCallerResponse", streams: false, hasId: false },
  startAsk: { path: "nextpoint.v1.OperationService/StartAsk", reply: "StartAskResponse", streams: false, hasId: true },
  getOperation: { path: "nextpoint.v1.OperationService/GetOperation", reply: "GetOperationResponse", streams: false, hasId: false },
  listOperations: { path: "nextpoint.v1.OperationService/ListOperations", reply: "ListOperationsResponse", streams: false, hasId: false },
  watchOperation: { path: "nextpoint.v1.OperationService/WatchOperation", reply: "WatchOperationResponse", streams: true, hasId: false },
  resumeOperation: { path: "nextpoint.v1.OperationService/ResumeOperation", reply: "ResumeOperationResponse", streams: false, hasId: false },
  cancelOperation: { path: "nextpoint.v1.OperationService/CancelOperation", reply: "CancelOperationResponse", streams: false, hasId: false },
  watchExperiment: { path: "nextpoint.v1.OperationService/WatchExperiment", reply: "WatchExperimentResponse", streams: true, hasId: false },
  verifyExperiment: { path: "nextpoint.v1.RecordService/VerifyExperiment", reply: "VerifyExperimentResponse", streams: false, hasId: false },
  exportExperiment: { path: "nextpoint.v1.RecordService/ExportExperiment", reply: "ExportExperimentResponse", streams: false, hasId: false },
  importExperiment: { path: "nextpoint.v1.RecordService/ImportExperiment", reply: "ImportExperimentResponse", streams: false, hasId: true },
  archiveExperiment: { path: "nextpoint.v1.RecordService/ArchiveExperiment", reply: "ArchiveExperimentResponse", streams: false, hasId: false },
  purgeSubject: { path: "nextpoint.v1.RecordService/PurgeSubject", reply: "PurgeSubjectResponse", streams: false, hasId: true },
  purgeExperiment: { path: "nextpoint.v1.RecordService/PurgeExperiment", reply: "PurgeExperimentResponse", streams: false, hasId: false },
  createExperiment: { path: "nextpoint.v1.ExperimentService/CreateExperiment", reply: "CreateExperimentResponse", streams: false, hasId: true },
  getExperiment: { path: "nextpoint.v1.ExperimentService/GetExperiment", reply: "GetExperimentResponse", streams: false, hasId: false },
  listExperiments: { path: "nextpoint.v1.ExperimentService/ListExperiments", reply: "ListExperimentsResponse", streams: false, hasId: false },
  ask: { path: "nextpoint.v1.ExperimentService/Ask", reply: "AskResponse", streams: false, hasId: true },
  tell: { path: "nextpoint.v1.ExperimentService/Tell", reply: "TellResponse", streams: false, hasId: true },
  step: { path: "nextpoint.v1.ExperimentService/Step", reply: "StepResponse", streams: false, hasId: true },
  releasePoints: { path: "nextpoint.v1.ExperimentService/ReleasePoints", reply: "ReleasePointsResponse", streams: false, hasId: true },
  voidObservation: { path: "nextpoint.v1.ExperimentService/VoidObservation", reply: "VoidObservationResponse", streams: false, hasId: true },
  correctObservation: { path: "nextpoint.v1.ExperimentService/CorrectObservation", reply: "CorrectObservationResponse", streams: false, hasId: true },
  narrowInput: { path: "nextpoint.v1.ExperimentService/NarrowInput", reply: "NarrowInputResponse", streams: false, hasId: true },
  listPoints: { path: "nextpoint.v1.ExperimentService/ListPoints", reply: "ListPointsResponse", streams: false, hasId: false },
  listObservations: { path: "nextpoint.v1.ExperimentService/ListObservations", reply: "ListObservationsResponse", streams: false, hasId: false },
  listEvents: { path: "nextpoint.v1.ExperimentService/ListEvents", reply: "ListEventsResponse", streams: false, hasId: false },
  getPosterior: { path: "nextpoint.v1.ExperimentService/GetPosterior", reply: "GetPosteriorResponse", streams: false, hasId: false },
  predict: { path: "nextpoint.v1.ExperimentService/Predict", reply: "PredictResponse", streams: false, hasId: false },
  getMap: { path: "nextpoint.v1.ExperimentService/GetMap", reply: "GetMapResponse", streams: false, hasId: false },
  listRemovals: { path: "nextpoint.v1.ExperimentService/ListRemovals", reply: "ListRemovalsResponse", streams: false, hasId: false },
  listDoses: { path: "nextpoint.v1.ExperimentService/ListDoses", reply: "ListDosesResponse", streams: false, hasId: false },
  listRecords: { path: "nextpoint.v1.ExperimentService/ListRecords", reply: "ListRecordsResponse", streams: false, hasId: false },
  voidRecord: { path: "nextpoint.v1.ExperimentService/VoidRecord", reply: "VoidRecordResponse", streams: false, hasId: true },
  getDataSet: { path: "nextpoint.v1.ExperimentService/GetDataSet", reply: "GetDataSetResponse", streams: false, hasId: false },
  listOutlooks: { path: "nextpoint.v1.ExperimentService/ListOutlooks", reply: "ListOutlooksResponse", streams: false, hasId: false },
  getOverview: { path: "nextpoint.v1.ViewService/GetOverview", reply: "GetOverviewResponse", streams: false, hasId: false },
  getPlots: { path: "nextpoint.v1.ViewService/GetPlots", reply: "GetPlotsResponse", streams: false, hasId: false },
  getTable: { path: "nextpoint.v1.ViewService/GetTable", reply: "GetTableResponse", streams: false, hasId: false },
  getDraws: { path: "nextpoint.v1.ViewService/GetDraws", reply: "GetDrawsResponse", streams: false, hasId: false },
  getReport: { path: "nextpoint.v1.ViewService/GetReport", reply: "GetReportResponse", streams: false, hasId: false },
  listExamples: { path: "nextpoint.v1.ViewService/ListExamples", reply: "ListExamplesResponse", streams: false, hasId: false },
  readTable: { path: "nextpoint.v1.ViewService/ReadTable", reply: "ReadTableResponse", streams: false, hasId: false },
  readSpec: { path: "nextpoint.v1.ViewService/ReadSpec", reply: "ReadSpecResponse", streams: false, hasId: false },
};

/** The fields that JSON spells otherwise, and their types. `*` marks a map. */
export const DECODED: { [message: string]: { [field: string]: string } } = {
  CriterionSettings: { scales: "Scale" },
  Scale: { value: "number" },
  Operation: { progress: "number", stage: "Stage", receipt: "Receipt" },
  StartAskRequest: { options: "AskOptions" },
  StartAskResponse: { operation: "Operation" },
  GetOperationResponse: { operation: "Operation" },
  ListOperationsResponse: { operations: "Operation" },
  WatchOperationResponse: { operation: "Operation" },
  ResumeOperationResponse: { operation: "Operation" },
  CancelOperationResponse: { operation: "Operation" },
  WatchExperimentRequest: { afterRevision: "number" },
  WatchExperimentResponse: { revision: "number", events: "Event", operations: "Operation" },
  ModelRecord: { ranges: "number", checks: "number" },
  VerifyExperimentResponse: { revision: "number" },
  ExportExperimentResponse: { lines: "Uint8Array" },
  ImportExperimentRequest: { content: "Uint8Array" },
  ImportExperimentResponse: { experiment: "Experiment" },
  PurgeSubjectResponse: { points: "number", observations: "number", records: "number" },
  Experiment: { revision: "number", spec: "Spec", narrowed: "Input", costSpent: "number", subjects: "Subject" },
  Subject: { covariates: "NamedNumber" },
  ToldDose: { time: "Cell", amount: "number", duration: "number", every: "number" },
  DoseInUse: { time: "number", amount: "Cell", duration: "Cell", steadyEvery: "number", record: "number" },
  Record: { id: "number" },
  Outlook: { deadline: "number", points: "Point", utility: "number", efficiency: "number" },
  Point: { id: "number", inputs: "NamedNumber", covariates: "NamedNumber", window: "Window" },
  Stage: { points: "Point", later: "Point", utility: "number", gap: "number", cost: "number", rse: "NamedNumber", shrinkage: "NamedNumber", utilityError: "number" },
  Receipt: { observations: "number", settled: "number", records: "number" },
  Observation: { id: "number", point: "number", row: "Row", corrects: "number" },
  Summary: { mean: "number", sd: "number", q025: "number", median: "number", q975: "number" },
  Diagnostics: { effectiveDraws: "number", rHat: "number", logEvidence: "number", truncationError: "number", failedShare: "number" },
  Posterior: { parameters: "Summary", diagnostics: "Diagnostics" },
  Prediction: { value: "Summary", readingQ025: "number", readingQ975: "number", probability: "number" },
  Map: { inputs: "Column", mean: "number", sd: "number", diagnostics: "Diagnostics" },
  Removal: { inputs: "NamedNumber", loss: "number", utility: "number" },
  Event: { revision: "number" },
  SearchSettings: { learningRate: "number", decay: "number", momentum: "number", squareMomentum: "number", penalty: "number", proposalSd: "number", treeShare: "number" },
  CreateExperimentRequest: { spec: "Spec" },
  CreateExperimentResponse: { experiment: "Experiment" },
  GetExperimentResponse: { experiment: "Experiment" },
  ListExperimentsResponse: { experiments: "Experiment" },
  AskOptions: { now: "number", covariates: "NamedNumber", deadline: "Cell", window: "number" },
  AskRequest: { options: "AskOptions" },
  AskResponse: { stage: "Stage" },
  TellRequest: { rows: "Row", doses: "ToldDose" },
  TellResponse: { receipt: "Receipt" },
  StepRequest: { rows: "Row", options: "AskOptions", doses: "ToldDose" },
  StepResponse: { receipt: "Receipt", stage: "Stage" },
  ReleasePointsRequest: { points: "number" },
  VoidObservationRequest: { observation: "number" },
  CorrectObservationRequest: { observation: "number", row: "Row" },
  CorrectObservationResponse: { receipt: "Receipt" },
  NarrowInputRequest: { range: "Window" },
  ListPointsResponse: { points: "Point" },
  ListObservationsResponse: { observations: "Observation" },
  ListEventsResponse: { events: "Event" },
  GetPosteriorRequest: { revision: "number" },
  GetPosteriorResponse: { posterior: "Posterior" },
  PredictRequest: { rows: "Row", doses: "ToldDose", replaceFrom: "Cell", range: "Window" },
  PredictResponse: { predictions: "Prediction", diagnostics: "Diagnostics" },
  GetMapRequest: { at: "NamedNumber" },
  GetMapResponse: { map: "Map" },
  ListRemovalsRequest: { sensors: "Row" },
  ListRemovalsResponse: { removals: "Removal" },
  ListDosesResponse: { doses: "DoseInUse" },
  ListRecordsResponse: { records: "Record" },
  VoidRecordRequest: { record: "number" },
  GetDataSetResponse: { rows: "Row" },
  ListOutlooksRequest: { options: "AskOptions", deadlines: "Cell" },
  ListOutlooksResponse: { outlooks: "Outlook" },
  Spec: { inputs: "Input", candidates: "Row", covariates: "NamedNumber", parameters: "Formula", define: "Formula", responses: "Formula", design: "Design", field: "Field", region: "Polygon", forbidden: "Forbidden", existing: "Row", candidateColumns: "Column", individual: "Formula", correlations: "Correlation", odes: "Ode", doses: "Dose", lloq: "NamedNumber", uloq: "NamedNumber", modelRecord: "ModelRecord" },
  Dose: { time: "number", every: "number" },
  Group: { covariates: "NamedNumber" },
  Field: { covariance: "Numbers" },
  Numbers: { values: "number" },
  Column: { values: "number" },
  Polygon: { rings: "Numbers" },
  Forbidden: { sites: "Row", areas: "Polygon" },
  Input: { min: "number", max: "number", step: "number", values: "number", windows: "Window", minGap: "number" },
  Window: { min: "number", max: "number" },
  NamedNumber: { value: "number" },
  Design: { at: "NamedNumber", leadTime: "number", stop: "Stop", timeLimit: "number", over: "Row", weights: "Numbers", costBudget: "number", travel: "number", start: "Row", groups: "Group", deadline: "number", window: "number", criterionSettings: "CriterionSettings", searchSettings: "SearchSettings" },
  Stop: { sd: "NamedNumber", relativeSd: "NamedNumber", gain: "number", maxSd: "number" },
  Row: { cells: "*Cell" },
  Cell: { number: "number" },
  GetOverviewResponse: { revision: "number", inputs: "Input", covariates: "NamedNumber", pending: "Point" },
  GetPlotsResponse: { plots: "Plot", revision: "number", retrySeconds: "number" },
  Plot: { x: "PlotAxis", y: "PlotAxis", series: "Series", aspect: "number" },
  PlotAxis: { min: "number", max: "number" },
  Series: { x: "number", y: "number", low: "number", high: "number", values: "number" },
  GetTableResponse: { table: "Table", retrySeconds: "number" },
  Table: { rows: "TableRow", total: "number" },
  TableRow: { id: "number" },
  GetDrawsResponse: { posterior: "Column", prior: "Column", subjects: "SubjectDraws", diagnostics: "Diagnostics", revision: "number" },
  SubjectDraws: { posterior: "Column" },
  ListExamplesResponse: { examples: "Example" },
  Upload: { content: "Uint8Array" },
  ReadTableRequest: { file: "Upload" },
  ReadTableResponse: { rows: "Row" },
  ReadSpecRequest: { file: "Upload", attachments: "Upload" },
  ReadSpecResponse: { spec: "Spec" },
};
