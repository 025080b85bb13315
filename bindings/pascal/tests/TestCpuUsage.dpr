{ The unit against real processes. With the argument "aged" it expects aged.c to be loaded. }
program TestCpuUsage;

{$MODE DELPHI}

uses
  {$IFDEF MSWINDOWS} Windows, {$ENDIF} SysUtils, uCpuUsage, uTestHost;

const
  ChildCpu = 300 * Ms;
  ClockStep = 20 * Ms;

function Total(Counter: PCPUUsageData): Int64;
begin
  Result := Counter^.oldUser + Counter^.oldKernel;
end;

{ Takes a fresh reading of ourselves over 280 ms of spinning, and holds it to our own clocks.
  Cpu and Start were read just before the previous reading, and move on to just before this one. }
procedure CheckBusyReading(Counter: PCPUUsageData; var Cpu, Start: Int64);
var
  Percent, Least, Most: Double;
  Began, Ended, LastCpu, Before: Int64;
begin
  Before := Total(Counter);
  Began := Clock;
  SpinUntil(OwnCpu + 280 * Ms);
  LastCpu := OwnCpu;
  Ended := Clock;
  Percent := wsGetCpuUsage(Counter);
  Check(wsLastError = cueNone, 'a reading is due');
  Least := 100 * (280 * Ms - Slack) / (Clock - Start + ClockStep);
  Most := 100 * (OwnCpu - Cpu + Slack) / (Ended - Began - ClockStep);
  Check((Percent >= Least) and (Percent <= Most),
    Format('%.1f%% is between %.1f and %.1f', [Percent, Least, Most]));
  Check(Total(Counter) - Before >= 280 * Ms - Slack, 'the totals move');
  Check(Total(Counter) - Before <= OwnCpu - Cpu + Slack, 'the totals do not jump');
  Check(Counter^.LastUsage = Percent, 'LastUsage is the result');
  Cpu := LastCpu;
  Start := Ended;
end;

procedure ACounterKeepsItsRecordCurrent;
var
  Counter: PCPUUsageData;
  Cpu, Start: Int64;
  Before: TCPUUsageData;
  Percent: Single;
begin
  Cpu := OwnCpu;
  Start := Clock;
  Counter := wsCreateUsageCounter(GetProcessID);
  Check(Counter <> nil, 'we can open ourselves');
  Check((Counter^.PID = GetProcessID) and (Counter^.Handle <> 0) and (Counter^.Tag = 0),
    'the record starts right');
  Counter^.Tag := $FEEDBEEF;
  Percent := wsGetCpuUsage(Counter);
  if Clock - Start < 250 * Ms - ClockStep then
    Check((Percent = 0) and (wsLastError = cueNotYet), 'the first 0 is marked as no reading');

  CheckBusyReading(Counter, Cpu, Start);
  Check(Abs(Total(Counter) - OwnCpu) <= Slack, 'the totals are ours');
  Check(Integer(Counter^.LastUpdateTime - Cardinal(Start div Ms)) >= 0, 'the tick is not stale');
  Check(Integer(Cardinal(Clock div Ms) - Counter^.LastUpdateTime) >= 0, 'the tick is not ahead');
  Before := Counter^;
  SpinUntil(OwnCpu + 20 * Ms);
  Percent := wsGetCpuUsage(Counter);
  if Clock - Start < 250 * Ms - ClockStep then
    Check((Percent = Before.LastUsage) and CompareMem(Counter, @Before, SizeOf(Before)),
      'an early call repeats the result and changes nothing');
  Check((Counter^.Tag = $FEEDBEEF) and (wsLastErrorMessage = ''), 'Tag is left alone');
  wsDestroyUsageCounter(Counter);
end;

procedure OneShotBlocksAndSeesUsIdle;
var
  Cpu, Start: Int64;
  Percent: Single;
begin
  Cpu := OwnCpu;
  Start := Clock;
  Percent := GetCpuUsage(GetProcessID);
  Check((wsLastError = cueNone) and (Clock - Start >= 750 * Ms - ClockStep), 'it takes 750 ms');
  Check((Percent >= 0) and (Percent <= 100 * (OwnCpu - Cpu + Slack) / (750 * Ms)), 'we were idle');
end;

procedure AChildIsMeasuredAndThenGone;
var
  Counter: PCPUUsageData;
  Start, Truth: Int64;
  Turn: Integer;
begin
  Counter := wsCreateUsageCounter(StartChild('child'));
  Check(Counter <> nil, 'we can open a child');
  Start := Clock;
  repeat
    Sleep(20);
    wsGetCpuUsage(Counter);
  until (wsLastError > cueNotYet) or (Clock - Start > 60000 * Ms);
  Truth := AwaitChild;
  Sleep(wsMinMeasurementInterval + 20);
  for Turn := 1 to 2 do
  begin
    Check((wsGetCpuUsage(Counter) = 0) and (Counter^.LastUsage = 0), 'it is 0 once gone');
    Check((wsLastError = cueExited) and (Pos('exited', wsLastErrorMessage) > 0), 'it says why');
  end;
  Check((Truth >= ChildCpu) and (Abs(Total(Counter) - Truth) <= Slack),
    Format('the total of %d ms is the %d that the child used', [Total(Counter) div Ms, Truth div Ms]));
  wsDestroyUsageCounter(Counter);
end;

procedure FailuresGiveNilOrZeroAndSayWhy;
begin
  Check((wsCreateUsageCounter(4194300) = nil) and (wsLastError = cueNotFound), 'no such PID');
  Check(Pos('4194300', wsLastErrorMessage) > 0, 'the message names the PID');
  Check((GetCpuUsage(0) = 0) and (wsLastError = cueInvalidInput), 'PID 0');
  Check((GetCpuUsage(4194300) = 0) and (wsLastError = cueNotFound), 'no such PID, one shot');
  Check((wsGetCpuUsage(nil) = 0) and (wsLastError = cueInvalidInput), 'a nil counter');
  wsDestroyUsageCounter(nil);
end;

{ With every exception unmasked, even an inexact division in the library would trap. }
procedure FloatExceptionsAreMaskedAndRestored;
var
  X87: Word;
  SSE, During: Cardinal;
  Counter: PCPUUsageData;
begin
  X87 := Get8087CW;
  SSE := GetMXCSR;
  SetMXCSR(0);
  Counter := wsCreateUsageCounter(GetProcessID);
  Sleep(wsMinMeasurementInterval + 20);
  wsGetCpuUsage(Counter);
  wsDestroyUsageCounter(Counter);
  GetCpuUsage(GetProcessID);
  During := GetMXCSR;
  SetMXCSR(SSE);
  Check((During = 0) and (Get8087CW = X87) and (wsLastError = cueNone), 'the state is restored');
end;

{ The defaults are what new threads start with, and need not be the calling thread's state. }
procedure TheDefaultsOfOtherThreadsAreLeftAlone;
var
  X87: Word;
  SSE: Cardinal;
begin
  X87 := Get8087CW xor $C00;
  SSE := GetMXCSR xor $6000;
  Default8087CW := X87;
  DefaultMXCSR := SSE;
  wsDestroyUsageCounter(wsCreateUsageCounter(GetProcessID));
  Check((Default8087CW = X87) and (DefaultMXCSR = SSE), 'the defaults are as they were');
  Default8087CW := Get8087CW;
  DefaultMXCSR := GetMXCSR;
end;

{ The classic unit reads about -42,850% when a time passes 2^32 units, which is 429.5 s.
  aged.c adds about 429 s to what the OS tells the library, and we then spin across the boundary. }
procedure NothingHappensAt429Seconds;
var
  Counter: PCPUUsageData;
  Cpu, Start: Int64;
  Turn: Integer;
begin
{$IFDEF MSWINDOWS}
  { Under emulation, the library's first call alone would take us across. }
  wsDestroyUsageCounter(wsCreateUsageCounter(GetProcessID));
  Check(LoadLibrary('aged.dll') <> 0, 'aged.dll loads');
{$ENDIF}
  Cpu := OwnCpu;
  Start := Clock;
  Counter := wsCreateUsageCounter(GetProcessID);
  Check((Counter <> nil) and (Counter^.oldUser shr 32 = 0), 'we start below 2^32');
  for Turn := 1 to 10 do
    if Counter^.oldUser shr 32 = 0 then
      CheckBusyReading(Counter, Cpu, Start);
  Check(Counter^.oldUser shr 32 = 1, 'we end above 2^32');
  CheckBusyReading(Counter, Cpu, Start);
  wsDestroyUsageCounter(Counter);
end;

begin
  if ParamStr(1) = 'child' then
  begin
    SpinUntil(OwnCpu + ChildCpu);
    Exit;
  end;
  if ParamStr(1) = 'aged' then
    NothingHappensAt429Seconds
  else
  begin
    ACounterKeepsItsRecordCurrent;
    OneShotBlocksAndSeesUsIdle;
    AChildIsMeasuredAndThenGone;
    FailuresGiveNilOrZeroAndSayWhy;
    FloatExceptionsAreMaskedAndRestored;
    TheDefaultsOfOtherThreadsAreLeftAlone;
  end;
  WriteLn(Trim('Pascal unit: ok ' + ParamStr(1)));
end.
